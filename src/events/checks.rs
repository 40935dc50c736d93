//! Checks on single fields, which the rules for each event are made of.

use super::{Refusal, Timestamp, limits};
use crate::text::count;

pub type Checked = Result<(), Refusal>;

pub fn each<T>(field: &str, list: &mut [T], limit: usize, check: fn(&mut T) -> Checked) -> Checked {
    list_length(field, list, limit)?;
    (1..).zip(list).try_for_each(|(nth, entry): (usize, _)| {
        check(entry).map_err(|fault| Refusal::field(field, format!("entry {nth}: {fault}")))
    })
}

pub fn time(time: Timestamp, arrival: Timestamp) -> Checked {
    if time.0 < 0 {
        return Err(Refusal::field("time", format!("{time} is before 1970")));
    }
    if time.0 - arrival.0 > limits::FUTURE_MICROS {
        return Err(Refusal::field("time", format!("{time} is more than a day in the future")));
    }
    Ok(())
}

pub fn not_blank(field: &str, text: &str) -> Checked {
    if text.trim().is_empty() {
        return Err(Refusal::field(field, "is required"));
    }
    Ok(())
}

pub fn name(field: &str, name: &mut String) -> Checked {
    not_blank(field, name)?;
    if name.trim().len() != name.len() {
        *name = name.trim().to_owned();
    }
    length(field, name)
}

pub fn length(field: &str, name: &str) -> Checked {
    if name.len() > limits::NAME_BYTES {
        let (length, limit) = (count(name.len(), "byte"), count(limits::NAME_BYTES, "byte"));
        return Err(Refusal::field(field, format!("is {length} long; the limit is {limit}")));
    }
    Ok(())
}

pub fn optional_name(field: &str, value: &mut Option<String>) -> Checked {
    value.take_if(|text| text.trim().is_empty());
    value.as_mut().map_or(Ok(()), |text| name(field, text))
}

pub fn list_length<T>(field: &str, list: &[T], limit: usize) -> Checked {
    if list.len() > limit {
        let (length, limit) = (count(list.len(), "entry"), count(limit, "entry"));
        return Err(Refusal::field(field, format!("has {length}; the limit is {limit}")));
    }
    Ok(())
}

pub fn names(field: &str, list: &mut Vec<String>, limit: usize) -> Checked {
    list.retain(|text| !text.trim().is_empty());
    list_length(field, list, limit)?;
    list.iter_mut().try_for_each(|text| name(field, text))
}

/// Names that may hold a path. Each directory becomes a module, so depth multiplies the work.
pub fn paths(field: &str, list: &mut Vec<String>) -> Checked {
    names(field, list, limits::LIST_ENTRIES)?;
    match list.iter().position(|path| path.matches(['/', '\\']).count() > limits::PATH_DEPTH) {
        Some(index) => Err(Refusal::field(
            field,
            format!("entry {} is more than {} directories deep", index + 1, limits::PATH_DEPTH),
        )),
        None => Ok(()),
    }
}

pub fn amount(field: &str, value: Option<f64>, most: f64) -> Checked {
    value.map_or(Ok(()), |value| in_range(field, value, 0.0, most))
}

pub fn in_range(field: &str, value: f64, least: f64, most: f64) -> Checked {
    if (least..=most).contains(&value) {
        return Ok(());
    }
    let [value, least, most] = [value, least, most].map(crate::text::number);
    Err(Refusal::field(field, format!("must be from {least} to {most}, not {value}")))
}
