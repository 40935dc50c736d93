//! Writing, which only a table's owner can do.

use std::any::Any;
use std::ops::{Deref, DerefMut};

use super::{AnyRow, Key, NameId, NewName, Projections, Result, Table, Usage, downcast};

/// One workspace's tables, as the processor `P` has them: it can read any, and write its own.
pub struct Tables<'a, P> {
    projections: Projections<'a>,
    owner: P,
}

impl<'a, P> Deref for Tables<'a, P> {
    type Target = Projections<'a>;

    fn deref(&self) -> &Self::Target {
        &self.projections
    }
}

impl<P> DerefMut for Tables<'_, P> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.projections
    }
}

impl Projections<'_> {
    /// Only a processor's own module can make the value `owner`, so no other can write its tables.
    pub fn owned_by<P>(&mut self, owner: P) -> Tables<'_, P> {
        Tables { projections: self.reborrow(), owner }
    }
}

impl<P: Copy> Tables<'_, P> {
    /// The same tables, for a shorter while.
    pub fn lend(&mut self) -> Tables<'_, P> {
        self.projections.owned_by(self.owner)
    }

    /// Changes an aggregate in place, starting from the default if there is none.
    pub fn update<T: Table<Owner = P> + Default, V>(
        &mut self,
        key: impl Key<T::Key>,
        change: impl FnOnce(&mut T) -> V,
    ) -> Result<V> {
        let index = self.slot_to_write::<T>(key)?;
        let row = &mut self.cache.slot(index, true).row;
        Ok(change(downcast(row.get_or_insert_with(|| Box::new(T::default())))))
    }

    /// As [`update`](Self::update), for a change that needs other rows. The row is removed unless
    /// `change` gives true.
    pub fn revise<T: Table<Owner = P> + Default>(
        &mut self,
        key: impl Key<T::Key>,
        change: impl FnOnce(&mut Self, &mut T) -> Result<bool>,
    ) -> Result<()> {
        let index = self.slot_to_write::<T>(key)?;
        let taken = self.cache.slot(index, false).row.take();
        let mut row = taken.unwrap_or_else(|| Box::new(T::default()));
        let is_kept = change(self, downcast(&mut row))?;
        self.cache.slot(index, true).row = is_kept.then_some(row);
        Ok(())
    }

    /// The number that stands for a name, which it gets now if it has none.
    pub fn intern(&mut self, name: &str) -> Result<NameId> {
        Ok(NameId(self.number_of(name, NewName::Number)?.expect("a new name was numbered")))
    }

    /// Removes an aggregate and hands it over, which spares a copy if it will be put back.
    pub fn take<T: Table<Owner = P>>(&mut self, key: impl Key<T::Key>) -> Result<Option<T>> {
        let index = self.slot_to_write::<T>(key)?;
        let row = self.cache.slot(index, true).row.take().map(|it| it as Box<dyn Any>);
        Ok(row.map(|it| *it.downcast().expect("each table has one row type")))
    }

    /// Writes the row at `key`.
    pub fn put<T: Table<Owner = P>>(&mut self, key: impl Key<T::Key>, row: T) -> Result<()> {
        self.set(key, Some(row))
    }

    /// As [`put`](Self::put), where there is sure to be no row. It suits one that may soon be deleted.
    pub fn insert<T: Table<Owner = P>>(&mut self, key: impl Key<T::Key>, row: T) -> Result<()> {
        const { assert!(matches!(T::INFO.usage, Usage::History)) };
        self.set_key(&T::INFO, key.parts(), NewName::Number)?;
        self.cache.insert_at_key(row.append_to(Vec::new()));
        Ok(())
    }

    /// Removes the row at `key`.
    pub fn delete<T: Table<Owner = P>>(&mut self, key: impl Key<T::Key>) -> Result<()> {
        self.set::<T>(key, None)
    }

    /// Writes the row at `key`, or removes it.
    pub fn set<T: Table<Owner = P>>(
        &mut self,
        key: impl Key<T::Key>,
        row: Option<T>,
    ) -> Result<()> {
        if T::INFO.usage == Usage::Aggregates {
            let index = self.slot_to_write::<T>(key)?;
            self.cache.slot(index, true).row = row.map(|it| Box::new(it) as _);
        } else {
            self.set_key(&T::INFO, key.parts(), NewName::Number)?;
            match row {
                Some(row) => self.cache.put_at_key(&row),
                None => self.cache.change_at_key(None),
            }
        }
        Ok(())
    }

    fn slot_to_write<T: Table>(&mut self, key: impl Key<T::Key>) -> Result<usize> {
        self.set_key(&T::INFO, key.parts(), NewName::Number)?;
        self.slot_index::<T>()
    }
}
