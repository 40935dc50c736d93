//! How a processor says what it consumes, forwards and emits.

use std::any::{Any, TypeId, type_name};

use super::{Context, Result, Verdict};
use crate::events::Output;
use crate::processors::projections::TableInfo;

/// The type of an event, a fact or an output.
#[derive(Clone, Copy, PartialEq)]
pub struct Message {
    pub id: TypeId,
    pub name: &'static str,
}

impl Message {
    pub fn of<M: Any>() -> Self {
        let name = type_name::<M>().rsplit("::").next().unwrap_or_default();
        Self { id: TypeId::of::<M>(), name }
    }
}

type Handler = Box<dyn Fn(&mut Context<()>, &dyn Any) -> Result<Verdict> + Send + Sync>;

pub struct Consumer {
    pub message: Message,
    /// Whether it runs before the consumers that are earlier in the list.
    pub(super) is_first: bool,
    pub(super) handle: Handler,
}

/// One entry in the list of processors.
#[derive(Default)]
pub struct Processor {
    pub name: &'static str,
    pub tables: Vec<TableInfo>,
    pub consumers: Vec<Consumer>,
    /// The facts and outputs that it may produce.
    pub produces: Vec<Message>,
    /// Whether it still sees outcomes under `outcomes.statistics_only`.
    pub(super) is_for_statistics: bool,
}

/// Builds the [`Processor`] whose tables belong to `P`.
pub struct Declaration<P>(P, Processor);

impl<P: Copy + Send + Sync + 'static> Declaration<P> {
    pub fn new(owner: P, name: &'static str, tables: Vec<TableInfo>) -> Self {
        Self(owner, Processor { name, tables, ..Processor::default() })
    }

    /// Consumes the event, fact or output that `handler` takes. A handler gives nothing, or else a
    /// verdict on the event. Only the first consumer of an event may refuse it.
    pub fn on<M: Any, V: Into<Verdict> + 'static>(
        mut self,
        handler: fn(&mut Context<P>, &M) -> Result<V>,
    ) -> Self {
        let owner = self.0;
        let handle = move |cx: &mut Context<()>, message: &dyn Any| {
            let message = message.downcast_ref().expect("messages are routed by their type");
            cx.lend_to(owner, |cx| handler(cx, message)).map(Into::into)
        };
        let (message, handle) = (Message::of::<M>(), Box::new(handle));
        self.1.consumers.push(Consumer { message, is_first: false, handle });
        self
    }

    /// As [`on`](Self::on), to see the tables as they are before any other consumer has run.
    pub fn before<M: Any>(self, handler: fn(&mut Context<P>, &M) -> Result<()>) -> Self {
        let mut this = self.on(handler);
        this.1.consumers.last_mut().into_iter().for_each(|it| it.is_first = true);
        this
    }

    pub fn forwards<F: Any>(mut self) -> Self {
        self.1.produces.push(Message::of::<F>());
        self
    }

    pub fn emits<O: Any + Into<Output>>(self) -> Self {
        self.forwards::<O>()
    }

    /// Keeps it among the processors that see outcomes under `outcomes.statistics_only`.
    pub fn for_statistics(mut self) -> Self {
        self.1.is_for_statistics = true;
        self
    }

    pub fn build(self) -> Processor {
        self.1
    }
}
