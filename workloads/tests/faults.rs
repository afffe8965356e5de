//! Faults in pipeline files, as a plan finds them.

use hetra_workloads::analysis::Analysis;
use hetra_workloads::recipe::Recipe;

const NUCLEI: &str = include_str!("../pipelines/nuclei.toml");
const SUBTRACT: &str = r#"op = "subtract""#;

fn refusal(text: &str) -> String {
    let recipe = Recipe::parse("mine.toml", text).map_err(Into::into);
    recipe.and_then(|recipe| Analysis::new(recipe).plan(false)).unwrap_err().to_string()
}

#[test]
fn a_fault_is_underlined_where_it_was_written_and_comes_with_its_fix() {
    let formula = |text: &str| format!(r#"op = "formula", formula = "{text}""#);
    for (from, to, marked, advice) in [
        (r#"["filled"]"#, r#"["filed"]"#, r#""filed""#, "did you mean `filled`?"),
        (r#""fill_holes""#, r#""fillholes""#, r#""fillholes""#, "did you mean `fill_holes`?"),
        ("$smoothing", "$smothing", r#""$smothing""#, "did you mean `smoothing`?"),
        (" largest =", " lagrest =", "lagrest", "did you mean `largest`?"),
        (" limit =", " limt =", "limt", "`limit` is missing"),
        ("contrast = \"$threshold", "contrast = \"$treshold", "\"$treshold\"", "`threshold`?"),
        (r#""0.25 um""#, "0.25", "0.25", r#"write "0.25 um" or "0.25 px""#),
        (r#""7.5 um2""#, r#""7.5 µm""#, r#""7.5 µm""#, r#"write "7.5 um2""#),
        (r#""1.5 um""#, r#""1.5 mm""#, r#""1.5 mm""#, "in microns or pixels"),
        (r#"["filled"]"#, r#"["peaks"]"#, r#""peaks""#, "put a step of `threshold` between"),
        (r#"["heights", "edges"]"#, r#"["edges", "heights"]"#, r#""edges""#, "reorder them"),
        (r#"["heights", "edges"]"#, r#"["heights"]"#, r#"["heights"]"#, "add what is missing"),
        (
            r#"["raw_edges"]"#,
            r#"["edges"]"#,
            r#""edges""#,
            "a cycle: step `edges` needs step `edges`",
        ),
        (r#"blocks = "block""#, r#"blocks = "blocks""#, r#""blocks""#, "did you mean `block`?"),
        (r#"features = "basic""#, "features = 1", "1", "its choices are basic, all"),
        ("[assemble]", "[assembly]", "assembly", "`assemble`"),
        (
            r#"{ op = "fill_holes", inputs = ["candidates"], largest = "$largest_hole" }"#,
            r#"{ op = "fill_holes", inputs = ["candidates"] }"#,
            "filled",
            "state `halo`",
        ),
        (SUBTRACT, &formula("smoothed - backgrund"), "backgrund", "background"),
        (SUBTRACT, &formula("smoothed - $eosin"), r#""smoothed - $eosin""#, "plain numbers"),
        (SUBTRACT, &formula("smoothed - $threshold"), "", "a cycle"),
        (SUBTRACT, &formula("smoothed * smoothing"), "smoothing", "write `$smoothing`"),
        (SUBTRACT, &formula("smoothed * $ eosin"), "", "`$eosin` is"),
        (SUBTRACT, &formula("smoothed * $"), "", "no parameter is called"),
        ("\nblock =", "\n\"CD3+\" = { op = \"label\", inputs = [] }\nblock =", "", "joined steps"),
    ] {
        assert!(NUCLEI.contains(from), "{from}");
        let text = NUCLEI.replacen(from, to, 1);
        let message = refusal(&text);
        assert_eq!(message, refusal(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
        let [heading, shown, marks] = Vec::from_iter(message.lines())[..] else {
            panic!("{message}")
        };
        assert!(heading.contains(advice), "{message}");
        if !marked.is_empty() {
            let under = shown.chars().zip(marks.chars()).filter(|(_, mark)| *mark == '^');
            assert_eq!(
                String::from_iter(under.map(|(character, _)| character)),
                marked,
                "{message}"
            );
            let line = text.lines().zip(NUCLEI.lines()).position(|(a, b)| a != b).unwrap() + 1;
            assert!(heading.starts_with(&format!("mine.toml:{line}:")), "{message}");
        }
    }
}

#[test]
fn a_parameter_cannot_make_a_fraction_zero_unnoticed() {
    let plan = |gain: &str, set: Option<&str>| {
        let step = r#"op = "formula", formula = "stain * ($gain / 4) + $threshold / 300""#;
        let steps = format!("[tiles.steps]\nscaled = {{ {step}, inputs = [\"stain\"] }}");
        let text = NUCLEI
            .replacen("[parameters]", &format!("[parameters]\ngain = {gain}"), 1)
            .replacen("[tiles.steps]", &steps, 1)
            .replacen(r#"["nuclei", "stain"]"#, r#"["nuclei", "scaled"]"#, 1);
        let mut recipe = Recipe::parse("mine.toml", &text).unwrap();
        if let Some(gain) = set {
            recipe.set("gain", gain).unwrap();
        }
        Analysis::new(recipe).plan(false).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(plan("2.5", Some("2")), Ok(()));
    assert_eq!(plan("8", None), Ok(()));
    for outcome in [plan("2", None), plan("8", Some("2"))] {
        assert!(outcome.as_ref().is_err_and(|it| it.contains("`2 / 4` is 0")), "{outcome:?}");
    }
}
