//! The routes that give a file for a spreadsheet.

use axum::http::header;
use axum::response::IntoResponse;

use super::routes::Route;
use crate::edges::api::parameters::OF_SPEND;
use crate::edges::api::{Signature, shape};
use crate::edges::spend_csv;
use crate::processors::query::{ListSpend, Query};
use crate::runtime::Rows;
use crate::runtime::server::Role;

pub fn routes() -> Vec<Route> {
    let signature = Signature {
        name: "export_spend",
        route: "GET /api/spend.csv",
        summary: "Every row of GET /api/spend, as CSV.",
        role: Some(Role::Read),
        parameters: OF_SPEND.into(),
        answer: shape::<String>(),
    };
    let route = Route::new(signature, |service, incoming| {
        let query: ListSpend = incoming.arguments.query()?;
        let text = spend_csv::write(&service.api.log.rows(&query.of(&incoming.workspace))?);
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
            (header::CONTENT_DISPOSITION, "attachment; filename=spend.csv"),
        ];
        Ok((headers, text).into_response())
    });
    vec![Route { content_type: "text/csv", ..route }]
}
