//! Aligned columns. Every cell is made printable here, so no command can forget to.

use unicode_width::UnicodeWidthStr;

use super::text::printable;

/// A longer cell pushes out its own row, and not all the others.
const MAX_ALIGNED_WIDTH: usize = 60;

pub enum Column<T> {
    Text(&'static str, fn(&T) -> String),
    /// Aligned to the right.
    Number(&'static str, fn(&T) -> String),
}

// Deriving these would ask the same of `T`.
impl<T> Copy for Column<T> {}

impl<T> Clone for Column<T> {
    fn clone(&self) -> Self {
        *self
    }
}

pub fn table<T>(columns: &[Column<T>], items: &[T]) -> String {
    let parts = columns
        .iter()
        .map(|&(Column::Text(title, cell) | Column::Number(title, cell))| (title, cell));
    let titles = parts.clone().map(|(title, _)| title.to_owned()).collect();
    let row = |item| parts.clone().map(|(_, cell)| printable(&cell(item))).collect();
    let rows: Vec<_> = [titles].into_iter().chain(items.iter().map(row)).collect();
    align(&rows, |index| matches!(columns[index], Column::Number(..)))
}

/// One thing's details, a line each.
pub fn fields(fields: &[(&str, String)]) -> String {
    let row = |(label, value): &(&str, String)| vec![format!("{label}:"), printable(value)];
    align(&fields.iter().map(row).collect::<Vec<_>>(), |_| false)
}

fn align(rows: &[Vec<String>], is_number: impl Fn(usize) -> bool) -> String {
    let width = |index: usize| {
        let widths = rows.iter().map(|row| row[index].width());
        widths.filter(|&width| width <= MAX_ALIGNED_WIDTH).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let pad = |(index, cell): (usize, &String)| {
        let padding = " ".repeat(widths[index].saturating_sub(cell.width()));
        if is_number(index) { padding + cell } else { format!("{cell}{padding}") }
    };
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().enumerate().map(pad).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_the_width_on_screen() {
        let columns: [Column<(&str, u32)>; 2] =
            [Column::Text("ID", |it| it.0.into()), Column::Number("N", |it| it.1.to_string())];
        let lines = ["ID      N", "温度    1", r"a\tb  100"];
        assert_eq!(table(&columns, &[("温度", 1), ("a\tb", 100)]), lines.join("\n"));
    }
}
