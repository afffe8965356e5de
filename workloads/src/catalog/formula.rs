//! A step that is written out in the pipeline file.

use std::collections::BTreeSet;

use hetra::BoxError;

use super::description::kinds;
use super::{Built, Catalog, Context, kind};
use crate::formula::{Border, Formula, Number, Pixel, Signature};
use crate::recipe::{FORMULA, Fault, Settings, advice, mentions};

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("formula", build);
}

fn build(settings: &mut Settings, context: &Context) -> Built {
    let text: String = settings.get(FORMULA)?;
    let input = |(name, &data_type): (_, _)| {
        let refusal = || format!("a formula reads images, and `{name}` is {}", kind(data_type));
        Ok((name, Pixel::of(data_type).ok_or_else(|| Fault::value(&["inputs", name], refusal()))?))
    };
    let inputs = context.input_names.iter().map(String::as_str).zip(&context.inputs).map(input);
    let inputs = inputs.collect::<Result<Vec<_>, Fault>>()?;
    let parameters = BTreeSet::from_iter(mentions(&text)).into_iter();
    let parameters = parameters.map(|name| Ok((name, number(settings, name)?)));
    let parameters = parameters.collect::<Result<Vec<_>, Fault>>()?;
    let (output, border) = (output(settings)?, border(settings)?);

    let signature = Signature { inputs: &inputs, parameters: &parameters, output, border };
    let prepared = Vec::from_iter(context.prepared.iter().map(String::as_str));
    let formula = Formula::parse_with_measured(&text, &signature, &prepared).map_err(|error| {
        // The parser is told only of the parameters that the text writes with a `$`.
        let word = &text[error.span.clone()];
        let is_bare = settings.value(word).is_some() && !mentions(&text).any(|name| name == word);
        let hint =
            if is_bare { format!("; for the parameter, write `${word}`") } else { String::new() };
        Fault::value(&[FORMULA], format_args!("{error}{hint}")).within(error.span.clone())
    })?;
    Ok(formula.operation("formula")?)
}

fn number(settings: &Settings, name: &str) -> Result<Number, Fault> {
    let refuse = |cause: &str| Fault::value(&[FORMULA], format_args!("`${name}` {cause}"));
    match settings.value(name) {
        Some(&toml::Value::Integer(whole)) => {
            whole.try_into().map(Number::Int).map_err(|_| refuse("does not fit in 32 bits"))
        }
        Some(&toml::Value::Float(number)) if (number as f32).is_finite() => {
            Ok(Number::Float(number as f32))
        }
        Some(other) => Err(refuse(&format!("is {other}; a formula takes plain numbers"))),
        None => Err(refuse("has no value yet")),
    }
}

fn output(settings: &mut Settings) -> Result<Pixel, BoxError> {
    let Some(word) = settings.optional::<String>("gives")? else { return Ok(Pixel::U8) };
    let pixels = kinds().into_iter().filter_map(|(name, it)| Some((name, Pixel::of(it)?)));
    let mut pixels = pixels.filter(|(_, pixel)| *pixel != Pixel::Rgb);
    let cause = format!("it cannot give `{word}`{}", advice(&word, pixels.clone().map(|it| it.0)));
    let found = pixels.find(|(name, pixel)| *name == word || pixel.to_string() == word);
    Ok(found.ok_or_else(|| Fault::value(&["gives"], cause))?.1)
}

fn border(settings: &mut Settings) -> Result<Border, BoxError> {
    let word = settings.optional::<String>("border")?;
    let border = word.map_or(Ok(Border::default()), |word| word.parse());
    Ok(border.map_err(|error| Fault::value(&["border"], error))?)
}
