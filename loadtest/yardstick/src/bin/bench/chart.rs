//! The headline figures as bars, in SVG.

use crate::table::{Figure, Side, Table};

const FIGURES: [Figure; 4] = [Figure::Orders, Figure::Accepted, Figure::Polls, Figure::OrderCpu];
const SIDES: [(Side, &str); 3] = [(Side::Seckill, "#d9480f"), (Side::Tuned, "#748494"), (Side::Usual, "#b4bec8")];
const LONGEST_BAR: f64 = 470.0;
const LINE: u32 = 24;

pub fn draw(table: &Table) -> String {
    let (mut shapes, mut y) = (String::new(), 0);
    for figure in FIGURES {
        let bars: Vec<(Side, &str, f64)> =
            SIDES.iter().filter_map(|&(side, colour)| Some((side, colour, table.median(figure, side)?))).collect();
        let most = bars.iter().fold(0.0, |most, (.., value)| value.max(most));
        y += LINE + 8;
        shapes += &format!("<text x=\"16\" y=\"{y}\" font-weight=\"bold\">{}</text>\n", figure.label_and_decimals().0);
        for (side, colour, value) in bars {
            y += LINE;
            let (name, width, top) = (side.name(), (LONGEST_BAR * value / most).round(), y - 14);
            shapes += &format!(
                "<text x=\"16\" y=\"{y}\">{name}</text><rect x=\"80\" y=\"{top}\" width=\"{width}\" height=\"18\" fill=\"{colour}\"/>\
                 <text x=\"{}\" y=\"{y}\">{value:.0}</text>\n",
                width + 88.0
            );
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"{}\" font-family=\"sans-serif\" font-size=\"14\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}</svg>\n",
        y + LINE
    )
}
