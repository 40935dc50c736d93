//! Reviews of code, through the analysts: their cache, their cap on spending and their providers.
//!
//! The code goes to the model and not into the journal. Only what is found does.

pub mod parts;
mod remark;
pub mod synthesis;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use remark::Remark;

use super::analysts::Analyst;
use crate::events::{AddressAnswer, AnalysisRequest, Layer, ReviewAnswer, derived_id};
use parts::Part;

pub const PERSONAS: [Layer; 3] = [Layer::Security, Layer::Performance, Layer::Maintainability];

/// One review under way.
pub struct Review<'a> {
    analyst: &'a Analyst,
    /// What the change is for, and the house's rules.
    context: Value,
    pub parts: Vec<Part>,
    /// The gravest first.
    pub remarks: Vec<Remark>,
    /// Why some of the code was not reviewed.
    pub failures: Vec<String>,
    pub cost_usd: f64,
}

/// A model's answer, or why there is none, and what it cost.
pub fn ask<T: DeserializeOwned>(
    analyst: &Analyst,
    layer: Layer,
    input: &Value,
) -> (Result<T, String>, f64) {
    // Whoever asks again wants another try, and not the memory of a failure.
    let reply = analyst.answer(&AnalysisRequest {
        layer,
        input: input.to_string(),
        is_retry: true,
        ..Default::default()
    });
    let answer = reply.answer.ok_or(reply.failure.unwrap_or_default());
    (
        answer.and_then(|it| serde_json::from_str(&it).map_err(|error| error.to_string())),
        reply.cost_usd.unwrap_or(0.0),
    )
}

impl<'a> Review<'a> {
    pub fn new(analyst: &'a Analyst, context: Value, parts: Vec<Part>) -> Self {
        Self { analyst, context, parts, remarks: Vec::new(), failures: Vec::new(), cost_usd: 0.0 }
    }

    /// Asks about some parts, several at once, and gives the answers that came.
    fn ask_all<T: DeserializeOwned + Send>(
        &mut self,
        questions: Vec<(Layer, usize, Value)>,
    ) -> Vec<(Layer, usize, T)> {
        let put = |(layer, place, mut input): (Layer, usize, Value)| {
            (input["context"], input["files"]) = (self.context.clone(), json!(self.parts[place]));
            (layer, place, ask(self.analyst, layer, &input))
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.analyst.concurrency()).build();
        let asked: Vec<_> = match pool {
            Ok(pool) => {
                pool.install(|| questions.into_par_iter().with_max_len(1).map(put).collect())
            }
            Err(_) => questions.into_iter().map(put).collect(),
        };
        let mut answers = Vec::new();
        for (layer, place, (answer, cost_usd)) in asked {
            self.cost_usd += cost_usd;
            match answer {
                Ok(answer) => answers.push((layer, place, answer)),
                Err(cause) => self.failures.push(format!(
                    "{layer}, part {} of {}: {cause}",
                    place + 1,
                    self.parts.len()
                )),
            }
        }
        answers
    }

    /// Has each reviewer read each part. A finding's id is made from `scope`, its file, code, title and
    /// severity, so that it outlasts a move of its line, and its dismissal covers no other.
    pub fn read(&mut self, reviewers: &[Layer], scope: &str) {
        let places = 0..self.parts.len();
        let questions = reviewers
            .iter()
            .flat_map(|&layer| places.clone().map(move |place| (layer, place, json!({}))));
        for (layer, place, ReviewAnswer { findings }) in self.ask_all(questions.collect()) {
            self.remarks.extend(
                findings.into_iter().map(|it| Remark::of(it, layer, (place, &self.parts[place]))),
            );
        }
        self.remarks
            .sort_by_key(|it| (std::cmp::Reverse(it.severity), it.file_path.clone(), it.line));
        let mut lines = BTreeMap::<_, BTreeSet<_>>::new();
        self.remarks.retain_mut(|remark| {
            let mut shown = self.parts[remark.part]
                .iter()
                .filter(|it| Some(&it.file) == remark.file_path.as_ref());
            let code = shown.find_map(|it| it.line(remark.line?));
            let name = json!([
                scope,
                remark.file_path,
                code,
                remark.title.to_lowercase(),
                remark.severity
            ])
            .to_string();
            let alike = lines.entry(name.clone()).or_default();
            remark.finding_id = derived_id(&[name.as_bytes(), &(alike.len() as u64).to_le_bytes()])
                [..16]
                .to_owned();
            alike.insert(remark.line)
        });
    }

    /// Has the `wanted` remarks answered, and asks again about any that an answer leaves out.
    pub fn answer(&mut self, rounds: u32, wanted: impl Fn(&Remark) -> bool) {
        let is_open = |remark: &Remark| remark.action.is_none() && wanted(remark);
        for round in 1..=rounds {
            let mut objections = BTreeMap::<_, Vec<_>>::new();
            for (number, it) in (1..).zip(&self.remarks).filter(|(_, it): &(u32, _)| is_open(it)) {
                let told = json!({ "number": number, "title": it.title, "file": it.file_path, "line": it.line, "scenario": it.scenario });
                objections.entry(it.part).or_default().push(told);
            }
            if !self.failures.is_empty() {
                return;
            }
            let question = |(place, list)| {
                (Layer::Address, place, json!({ "objections": list, "round": round }))
            };
            for (_, place, AddressAnswer { responses }) in
                self.ask_all(objections.into_iter().map(question).collect())
            {
                for response in responses {
                    let remark = self.remarks.get_mut((response.number as usize).wrapping_sub(1));
                    if let Some(remark) = remark.filter(|it| it.part == place && is_open(it)) {
                        (remark.action, remark.response) =
                            (Some(response.action), Some(response.response));
                        remark.code_change =
                            Some(response.code_change).filter(|it| !it.trim().is_empty());
                    }
                }
            }
        }
    }
}
