//! Lays a period out: the verdict, the totals, and four tables that share the rest of the height.

use crate::blockers::{self, Node};
use crate::period::{Cause, Period};
use crate::text::{bytes, count, duration, percent, shortened};
use crate::verdict;
use ratatui::buffer::Buffer;
use ratatui::layout::{Alignment, Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, Widget, Wrap};

/// Of the title, the verdict and the totals.
const TOP_LINES: u16 = 6;
/// For each table of a plain report.
const REPORT_ROWS: usize = 15;
const BAR_CELLS: usize = 10;
/// Of a column of text, other than the last.
const WIDEST_SHARE: f64 = 0.35;

struct Section {
    /// A heading that starts with `>` is for a column of numbers.
    headings: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

pub fn draw(period: &Period, note: Span<'_>, area: Rect, buffer: &mut Buffer) {
    let heights = [1, 2, TOP_LINES - 3].map(Constraint::Length);
    let [title, verdict, totals, mut rest] =
        Layout::vertical(heights.into_iter().chain([Constraint::Fill(1)])).areas(area);
    title_line(period, note).render(title, buffer);
    let verdict::Verdict { is_bottleneck, sentence } = verdict::of(period);
    let colour = if is_bottleneck { Color::Yellow } else { Color::Green };
    Paragraph::new(sentence).bold().fg(colour).wrap(Wrap { trim: true }).render(verdict, buffer);
    Paragraph::new(total_lines(period)).render(totals, buffer);

    let sections = sections(period);
    let (gap, shown) = share_lines(&sections, rest.height.into());
    for (section, shown) in sections.iter().zip(shown) {
        let lines = [gap, 1 + shown].map(|it| Constraint::Length(it as u16));
        let [_, own, below] =
            Layout::vertical(lines.into_iter().chain([Constraint::Fill(1)])).areas(rest);
        section.draw(shown, own, buffer);
        rest = below;
    }
}

pub fn as_text(period: &Period, columns: u16) -> String {
    let rows: usize = sections(period).iter().map(|it| 2 + it.wanted().min(REPORT_ROWS)).sum();
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, TOP_LINES + rows as u16));
    draw(period, Span::default(), buffer.area, &mut buffer);
    let mut text = String::new();
    for line in buffer.content.chunks(columns.into()) {
        let mut cells = line.iter();
        while let Some(cell) = cells.next() {
            text.push_str(cell.symbol());
            // A wide character covers the next cell.
            cells.by_ref().take(Span::raw(cell.symbol()).width().saturating_sub(1)).count();
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

fn title_line<'n>(period: &Period, note: Span<'n>) -> Line<'n> {
    let reading = &period.latest;
    let (uptime, length) = (reading.totals.time - reading.totals.started, period.seconds);
    let facts =
        format!("  {}  up {}  last {}  ", reading.server, duration(uptime), duration(length));
    let limit = if reading.sees_all { "" } else { "own role only, without pg_monitor  " };
    match note.style.fg {
        // A warning must not be cut off.
        Some(_) => Line::from(vec!["unlatch top  ".bold(), note]),
        None => Line::from(vec!["unlatch top".bold(), facts.into(), limit.red(), note]),
    }
}

fn total_lines(period: &Period) -> Vec<Line<'static>> {
    let reading = &period.latest;
    let in_state =
        |state: &str| reading.connections.values().filter(|it| it.state.starts_with(state)).count();
    let per_second = |rate: f64| format!("{}/s", count(rate));
    let time = |seconds: Option<f64>| seconds.map_or("-".to_owned(), duration);
    let latency = |share| time(period.percentile(share));
    let lines = [
        [
            ("commits", per_second(period.commit_rate())),
            ("rollbacks", per_second(period.rate(|it| it.rollbacks))),
            ("statements", per_second(period.statement_rate())),
            ("CPU", period.processor_use()),
        ],
        [
            ("latency p50", latency(0.5)),
            ("p95", latency(0.95)),
            ("p99", latency(0.99)),
            ("active", format!("{} of {}", in_state("active"), reading.connections.len())),
        ],
        [
            ("syncs", per_second(period.rate(|it| it.syncs))),
            ("each", time(period.seconds_per_sync())),
            ("log", format!("{}/s", bytes(period.rate(|it| it.log_bytes)))),
            ("reads", per_second(period.rate(|it| it.page_reads))),
        ],
    ];
    let figure = |((name, value), width): ((&'static str, String), usize)| {
        let width = width.saturating_sub(name.len() + 2);
        [name.dim(), format!(" {value:width$} ").bold()]
    };
    let line =
        |figures: [_; 4]| figures.into_iter().zip([21, 17, 22, 0]).flat_map(figure).collect();
    lines.into_iter().map(line).collect()
}

fn sections(period: &Period) -> [Section; 4] {
    [waits(period), queries(period), targets(period), blocker_trees(period)]
}

fn load(connections: f64) -> String {
    format!("{connections:.2}")
}

fn waits(period: &Period) -> Section {
    let causes = period.causes();
    let total: f64 = causes.iter().map(|it| it.1).sum();
    let row = |&(cause, own): &(Cause, f64)| {
        let bar = "█".repeat((own / total * BAR_CELLS as f64).round() as usize);
        let query = period.chief_query(|wait| Cause::of(wait) == cause).unwrap_or_default();
        let share = format!("{:>4} {bar:BAR_CELLS$}", percent(own / total));
        vec![cause.name().to_owned(), load(own), share, query.to_owned()]
    };
    let headings = &["WAITS", ">load", "share", "mostly in"];
    Section { headings, rows: causes.iter().map(row).collect() }
}

fn queries(period: &Period) -> Section {
    let rows = period.queries.iter().map(|query| {
        let (runs, has_ended) = (&query.runs, query.runs.calls > 0.0);
        let each = |text: String| if has_ended { text } else { "-".to_owned() };
        vec![
            load(query.load),
            count(runs.calls / period.seconds),
            each(duration(runs.milliseconds / 1e3 / runs.calls.max(1.0))),
            each(count(runs.rows / runs.calls.max(1.0))),
            runs.text.clone(),
        ]
    });
    Section { headings: &[">QUERIES", ">calls/s", ">mean", ">rows", "query"], rows: rows.collect() }
}

fn targets(period: &Period) -> Section {
    let rows = period.targets().into_iter().map(|((table, row), own)| {
        let row = if row.is_empty() { "(the whole table)" } else { row };
        vec![load(own), table.to_owned(), row.to_owned()]
    });
    Section { headings: &[">HOT ROWS", "table", "row"], rows: rows.collect() }
}

fn blocker_trees(period: &Period) -> Section {
    let reading = &period.latest;
    let row = |node: &Node| {
        let (sample, connection) =
            (reading.latest.get(&node.pid), reading.connections.get(&node.pid));
        let doing = match sample.map(|it| (Cause::of(&it.wait), &it.wait)) {
            Some((Cause::RowLock, wait)) => format!("row {}", wait.row),
            Some((Cause::TableLock, wait)) => format!("table {}", wait.table),
            Some((Cause::Processor, _)) => "running".to_owned(),
            Some((Cause::OtherLock | Cause::Other, wait)) => wait.event.clone(),
            Some((cause, _)) => cause.name().to_owned(),
            None if node.pid == 0 => "prepared transaction".to_owned(),
            None => connection.map(|it| it.state.clone()).unwrap_or_default(),
        };
        let age = connection.map(|it| duration(it.seconds_in_state)).unwrap_or_default();
        let query = sample.map(|it| it.wait.query.clone()).unwrap_or_default();
        vec![format!("{}{}", node.branch, node.pid), doing, age, query]
    };
    let rows = blockers::trees(reading).iter().flatten().map(row).collect();
    Section { headings: &["BLOCKERS", "waits for", ">since", "query"], rows }
}

/// The blank lines above each section, and how many rows each gets.
fn share_lines(sections: &[Section; 4], height: usize) -> (usize, [usize; 4]) {
    let wanted = sections.each_ref().map(Section::wanted);
    let has_room = height >= wanted.iter().map(|&rows| 2 + rows.min(5)).sum();
    let gap = usize::from(has_room);
    let (mut left, mut shown) = (height.saturating_sub(4 * (1 + gap)), [0; 4]);
    while left > 0
        && let Some(neediest) =
            (0..4).filter(|&at| shown[at] < wanted[at]).min_by_key(|&at| shown[at])
    {
        shown[neediest] += 1;
        left -= 1;
    }
    (gap, shown)
}

impl Section {
    fn wanted(&self) -> usize {
        self.rows.len().max(1)
    }

    fn draw(&self, shown: usize, area: Rect, buffer: &mut Buffer) {
        let rows = &self.rows[..shown.min(self.rows.len())];
        let widths = self.widths(rows, area.width.into());
        let cell = |at: usize, text: &str| {
            let is_number = self.headings[at].starts_with('>');
            let fits = text.chars().count() <= widths[at];
            let text =
                if fits { text.to_owned() } else { shortened(text, widths[at].saturating_sub(1)) };
            Line::from(text).alignment(if is_number { Alignment::Right } else { Alignment::Left })
        };
        let headings = self.headings.iter().map(|it| it.trim_start_matches('>'));
        let header = Row::new(headings.enumerate().map(|(at, it)| cell(at, it)));
        let body =
            rows.iter().map(|row| Row::new(row.iter().enumerate().map(|(at, it)| cell(at, it))));
        Table::new(body, widths.iter().map(|&it| it as u16))
            .column_spacing(2)
            .header(header.style(Style::new().reversed()))
            .render(area, buffer);
        let mut lines = area.rows();
        let (Some(heading), first) = (lines.next(), lines.next()) else { return };
        if let (true, Some(first)) = (self.rows.is_empty(), first) {
            "none".dim().render(first, buffer);
        } else if rows.len() < self.rows.len() {
            let more = format!(" {} more", self.rows.len() - rows.len());
            Line::from(more).right_aligned().render(heading, buffer);
        }
    }

    /// The last column takes what the others leave.
    fn widths(&self, rows: &[Vec<String>], width: usize) -> Vec<usize> {
        let widest = |at: usize| {
            let cells =
                rows.iter().map(|row| &*row[at]).chain([self.headings[at].trim_start_matches('>')]);
            let needed = cells.map(|it| Span::raw(it).width()).max().unwrap_or(0);
            needed.min((width as f64 * WIDEST_SHARE) as usize)
        };
        let mut widths: Vec<_> = (0..self.headings.len() - 1).map(widest).collect();
        widths.push(width.saturating_sub(widths.iter().map(|it| it + 2).sum()));
        widths
    }
}
