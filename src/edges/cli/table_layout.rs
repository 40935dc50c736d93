//! Lays a table out in one line for each row, within the terminal's width.

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};

const GAP: &str = "  ";
/// No column of text is squeezed narrower than this.
const NARROWEST: usize = 14;

pub struct GridColumn {
    pub heading: &'static str,
    pub cells: Vec<String>,
    /// Set to the left, and may be shortened. Numbers never are.
    pub is_text: bool,
    /// Shortened at its end. A name is shortened in the middle, since its end tells it apart.
    pub is_prose: bool,
}

impl GridColumn {
    fn width(&self) -> usize {
        self.cells.iter().map(|cell| measure_text_width(cell)).fold(self.heading.len(), usize::max)
    }

    fn fit(&self, cell: &str, width: usize) -> String {
        let alignment = if self.is_text { Alignment::Left } else { Alignment::Right };
        let shown = if measure_text_width(cell) <= width {
            cell.to_owned()
        } else if self.is_prose {
            truncate_str(cell, width, "…").into_owned()
        } else {
            let reversed = |text: &str| text.chars().rev().collect::<String>();
            let end = reversed(&truncate_str(&reversed(cell), width * 2 / 3, ""));
            format!("{}{end}", truncate_str(cell, width - width * 2 / 3, "…"))
        };
        pad_str(&shown, width, alignment, None).into_owned()
    }
}

/// If the table is wider than `room`, text that is the same in every row moves above it, then the
/// widest text is shortened, and last the rightmost columns are left out.
pub fn lay_out(mut columns: Vec<GridColumn>, room: Option<usize>) -> String {
    let overflows = |widths: &[usize]| {
        room.is_some_and(|room| {
            widths.iter().map(|it| it + GAP.len()).sum::<usize>() > room + GAP.len()
        })
    };
    let rows = columns.first().map_or(0, |column| column.cells.len());
    let mut lines = Vec::new();
    if overflows(&columns.iter().map(GridColumn::width).collect::<Vec<_>>()) {
        let is_constant =
            |it: &mut GridColumn| it.is_text && it.cells.iter().all(|cell| *cell == it.cells[0]);
        let constant = columns
            .extract_if(.., is_constant)
            .filter(|it| !matches!(it.cells[0].as_str(), "" | "-"));
        lines.extend(constant.map(|it| format!("{} {}", style(it.heading).bold(), it.cells[0])));
    }

    let mut widths: Vec<_> = columns.iter().map(GridColumn::width).collect();
    let mut left_out = Vec::new();
    while overflows(&widths) && columns.len() > 1 {
        let squeezable =
            widths.iter_mut().zip(&columns).filter(|(width, it)| it.is_text && **width > NARROWEST);
        if let Some(widest) = squeezable.map(|(width, _)| width).max() {
            *widest -= 1;
        } else {
            left_out.extend(columns.pop().map(|it| it.heading));
            widths = columns.iter().map(GridColumn::width).collect();
        }
    }

    let line = |cell: &dyn Fn(&GridColumn) -> &str| {
        let cells: Vec<_> =
            columns.iter().zip(&widths).map(|(it, &width)| it.fit(cell(it), width)).collect();
        cells.join(GAP).trim_end().to_owned()
    };
    lines.push(style(line(&|column| column.heading)).bold().to_string());
    lines.extend((0..rows).map(|row| line(&|column| &column.cells[row])));
    if !left_out.is_empty() {
        left_out.reverse();
        lines.push(format!(
            "No room for {}: widen the terminal, or use --json.",
            left_out.join(", ")
        ));
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(room: Option<usize>) -> Vec<String> {
        let column = |heading, cells: [&str; 2], is_text| GridColumn {
            heading,
            cells: cells.map(Into::into).into(),
            is_text,
            is_prose: false,
        };
        let columns = vec![
            column("REPO", ["acme/shop", "acme/shop"], true),
            column("SYSTEM", ["file:src/auth/oauth/login.rs", "module:日本"], true),
            column("WON", ["7", "1,200"], false),
        ];
        console::strip_ansi_codes(&lay_out(columns, room)).lines().map(Into::into).collect()
    }

    #[test]
    fn a_narrow_terminal_shortens_names_and_never_numbers() {
        assert_eq!(table(None)[1], "acme/shop  file:src/auth/oauth/login.rs      7");
        assert_eq!(
            table(Some(25)),
            [
                "REPO acme/shop",
                "SYSTEM                WON",
                "file:…uth/login.rs      7",
                "module:日本         1,200"
            ]
        );
        assert_eq!(
            table(Some(18)).last().unwrap(),
            "No room for WON: widen the terminal, or use --json."
        );
    }
}
