//! The six decisions for a host of WebAssembly, from the source that Portent itself runs.
//!
//! The host writes JSON at the address that [`reserve`] gives, calls [`use_packs`] or [`decide`], and
//! reads the reply with [`address`] and [`length`]. The module imports nothing, so it can do no I/O.

#[path = "../../src/decisions/mod.rs"]
#[allow(dead_code, unused_imports, reason = "some of it serves only to fit packs")]
mod decisions;
#[path = "../../src/events/limits.rs"]
#[allow(dead_code, reason = "most limits are on other events")]
mod limits;
mod request;
#[path = "../../src/text/mod.rs"]
#[allow(dead_code, unused_imports, reason = "most of it serves other sentences")]
mod text;

use std::cell::RefCell;

use decisions::{Clues, Pack, Question, seed_pack};
use request::Request;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::default();
    static PACKS: RefCell<Vec<Pack>> = RefCell::default();
}

/// Makes room for an input, and gives its address.
#[unsafe(no_mangle)]
pub extern "C" fn reserve(length: usize) -> *mut u8 {
    BUFFER.set(vec![0; length]);
    address()
}

#[unsafe(no_mangle)]
pub extern "C" fn address() -> *mut u8 {
    BUFFER.with_borrow_mut(|it| it.as_mut_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn length() -> usize {
    BUFFER.with_borrow(Vec::len)
}

/// Takes packs, one JSON object after another. A family with none keeps its seed pack.
#[unsafe(no_mangle)]
pub extern "C" fn use_packs() -> bool {
    reply(|input| {
        let packs = serde_json::Deserializer::from_slice(input).into_iter::<Pack>();
        let packs = (1..).zip(packs).map(|(nth, pack): (u32, _)| {
            let pack = pack.map_err(|cause| format!("pack {nth}: {cause}"))?;
            pack.check().map_err(|(field, reason)| format!("pack {nth}: {field}: {reason}"))?;
            Ok(pack)
        });
        PACKS.set(packs.collect::<Result<_, String>>()?);
        Ok(String::new())
    })
}

/// Takes a request, and replies with what `portent decide` prints when it has no history.
#[unsafe(no_mangle)]
pub extern "C" fn decide() -> bool {
    reply(|input| {
        let Request { decision, context, mut evidence } = Request::read(input)?;
        Clues::in_context(decision, &context).add_to(&mut evidence);
        let question = Question { decision, context: Some(&context), evidence: &evidence };
        let answer = PACKS.with_borrow(|packs| {
            let fitted = packs.iter().find(|it| it.decision == decision);
            decisions::answer(fitted.unwrap_or(seed_pack(decision)), question)
        });
        serde_json::to_string(&answer.result).map_err(|cause| cause.to_string())
    })
}

/// False if the reply is the reason for a refusal.
fn reply(work: impl FnOnce(&[u8]) -> Result<String, String>) -> bool {
    let reply = work(&BUFFER.take());
    let is_an_answer = reply.is_ok();
    BUFFER.set(reply.unwrap_or_else(|reason| reason).into());
    is_an_answer
}
