//! What surrounds the tables and charts.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::colour;

/// A whole HTML document.
pub fn page(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (body) }
        }
    }
}

/// Names, each with the [`colour`] at its position.
pub fn legend<'a>(entries: impl Iterator<Item = (&'a str, usize)>) -> Markup {
    html! { ul.legend {
        @for (name, position) in entries { li { span style={ "background:" (colour(position)) } {} (name) } }
    } }
}
