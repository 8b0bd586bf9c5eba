//! The rates as bars, with a panel and a scale for each workload.

use std::path::Path;

use anyhow::Result;
use indicatif::HumanCount;
use plotters::prelude::*;

use crate::{common::options::name, results::Row};

const WIDTH: u32 = 760;
const LABEL_WIDTH: i32 = 270;
const LONGEST_BAR: f64 = 400.0;
const LINE: i32 = 20;
const LEVERET: RGBColor = RGBColor(0x1a, 0x7f, 0x64);
const SYNCING: RGBColor = RGBColor(0x66, 0x70, 0x7a);
const NOT_SYNCING: RGBColor = RGBColor(0xc4, 0xca, 0xd0);

pub fn draw(rows: &[Row], path: &Path) -> Result<()> {
    let panels: Vec<_> = rows.chunk_by(|a, b| a.preset == b.preset).collect();
    let height = (rows.len() + 2 * panels.len()) as u32 * LINE as u32;
    let area = SVGBackend::new(path, (WIDTH, height)).into_drawing_area();
    area.fill(&WHITE)?;
    let plain = TextStyle::from(("sans-serif", 16));
    let bold = TextStyle::from(("sans-serif", 18, FontStyle::Bold));
    let mut top = LINE / 2;
    for panel in panels {
        let title = format!("{}: messages a second", name(panel[0].preset));
        area.draw_text(&title, &bold, (LINE / 2, top))?;
        let fastest = panel.iter().map(Row::rate).fold(1.0, f64::max);
        for row in panel {
            top += LINE;
            let end = LABEL_WIDTH + (row.rate() / fastest * LONGEST_BAR).ceil() as i32;
            let colour = match row.system {
                system if system.is_leveret() => LEVERET,
                system if system.syncs() => SYNCING,
                _ => NOT_SYNCING,
            };
            area.draw_text(row.system.title(), &plain, (LINE / 2, top + 2))?;
            area.draw(&Rectangle::new(
                [(LABEL_WIDTH, top), (end, top + LINE - 4)],
                colour.filled(),
            ))?;
            area.draw_text(
                &HumanCount(row.rate().round() as u64).to_string(),
                &plain,
                (end + 6, top + 2),
            )?;
        }
        top += 2 * LINE;
    }
    Ok(area.present()?)
}
