//! Formulas written as text. Names end here: the graph, and so a kernel, holds only numbers.

mod functions;
mod tokens;

use std::collections::BTreeMap;

use tokens::{Kind, Token};

use crate::graph::{Binary, Graph, Id, Node};
use crate::{Border, Formula, FormulaError, Number, ParseError, Pixel};

const MOST_BYTES: usize = 65_536;
const MOST_NESTING: usize = 64;
const COMPARISON: u8 = 3;
const CHANNELS: [&str; 3] = ["red", "green", "blue"];

/// What a formula's text may name, and what it gives.
#[derive(Clone, Copy, Debug)]
pub struct Signature<'a> {
    /// The images that it reads, in order.
    pub inputs: &'a [(&'a str, Pixel)],
    /// Numbers, which the text may also write as `$name`.
    pub parameters: &'a [(&'a str, Number)],
    /// How the result is stored.
    pub output: Pixel,
    /// What lies beyond the edges.
    pub border: Border,
}

type Parsed<T = Id> = Result<T, ParseError>;

impl Formula {
    /// The formula that `text` describes, as in `h = a[-1,0] + a[1,0]; max(h[0,-1], h[0,1]) / 2`.
    pub fn parse(text: &str, signature: &Signature) -> Parsed<Self> {
        Self::parse_with_measured(text, signature, &[])
    }

    /// [`parse`](Self::parse), where the parameters named in `measured` come from the data.
    ///
    /// A fraction of integers that comes to 0 is a mistake, unless it depends on one of those.
    pub fn parse_with_measured(
        text: &str,
        signature: &Signature,
        measured: &[&str],
    ) -> Parsed<Self> {
        let of_whole =
            |error: FormulaError| ParseError { span: 0..text.len(), message: error.to_string() };
        FormulaError::check(text.len(), MOST_BYTES, "bytes").map_err(of_whole)?;
        let mut parser = Parser {
            tokens: &tokens::split(text)?,
            signature,
            measured,
            measured_reads: 0,
            graph: Graph::default(),
            locals: BTreeMap::new(),
            depth: 0,
        };
        let result = parser.program()?;
        let inputs = signature.inputs.iter().map(|&(_, pixel)| pixel).collect();
        Self::compile(parser.graph, inputs, &[(result, signature.output)]).map_err(of_whole)
    }
}

struct Parser<'t> {
    /// Those not yet taken, which always include the end.
    tokens: &'t [Token<'t>],
    signature: &'t Signature<'t>,
    measured: &'t [&'t str],
    /// How often a measured parameter has been read so far, itself or through a named value.
    measured_reads: usize,
    graph: Graph,
    /// Each named value, and whether it depends on a measured parameter.
    locals: BTreeMap<&'t str, (Id, bool)>,
    depth: usize,
}

/// How tightly a sign binds, which is as in Rust, and its operator.
fn infix(sign: &str) -> Option<(u8, Binary)> {
    Some(match sign {
        "||" => (1, Binary::Or),
        "&&" => (2, Binary::And),
        "<" => (COMPARISON, Binary::Less),
        ">" => (COMPARISON, Binary::Greater),
        "<=" => (COMPARISON, Binary::AtMost),
        ">=" => (COMPARISON, Binary::AtLeast),
        "==" | "!=" => (COMPARISON, Binary::Equal),
        "|" => (4, Binary::Or),
        "&" => (5, Binary::And),
        "<<" => (6, Binary::Shl),
        ">>" => (6, Binary::Shr),
        "+" => (7, Binary::Add),
        "-" => (7, Binary::Sub),
        "*" => (8, Binary::Mul),
        "/" => (8, Binary::Div),
        "%" => (8, Binary::Rem),
        _ => return None,
    })
}

impl<'t> Parser<'t> {
    fn program(&mut self) -> Parsed {
        while let [name @ Token { kind: Kind::Name, .. }, Token { text: "=", .. }, rest @ ..] =
            self.tokens
        {
            self.tokens = rest;
            let earlier_reads = self.measured_reads;
            let value = self.expression(0)?;
            if self.tokens.iter().all(|token| ["", ";"].contains(&token.text)) {
                let fix = format!("end with `; {}`, or compare with `==`", name.text);
                return Err(name.error(format!("the formula has no result; {fix}")));
            }
            self.expect(";")?;
            self.locals.insert(name.text, (value, self.measured_reads > earlier_reads));
        }
        let result = self.expression(0)?;
        self.accept(";");
        if self.tokens[0].kind == Kind::End {
            Ok(result)
        } else {
            Err(self.unexpected("an operator"))
        }
    }

    /// Operands joined by signs that bind more tightly than `loosest`.
    fn expression(&mut self, loosest: u8) -> Parsed {
        let earlier_reads = self.measured_reads;
        let (mut left, mut compared) = (self.operand()?, false);
        while let Some((binding, operator)) = infix(self.tokens[0].text)
            && binding > loosest
        {
            let sign = self.take();
            if binding == COMPARISON && std::mem::replace(&mut compared, true) {
                return Err(sign.error("comparisons cannot be chained; join them with `&&`"));
            }
            let mut sides = [left, self.expression(binding)?];
            if binding < COMPARISON {
                sides = sides.map(|id| self.graph.truth(id));
            }
            if operator == Binary::Div && self.measured_reads == earlier_reads {
                self.check_fraction(sign, sides)?;
            }
            left = self.binary(sign, operator, sides)?;
            if sign.text == "!=" {
                left = self.graph.with(Binary::Xor, left, 1);
            }
        }
        Ok(left)
    }

    fn binary(&mut self, at: Token, operator: Binary, [a, b]: [Id; 2]) -> Parsed {
        use Binary::{And, Or, Rem, Shl, Shr, Xor};
        if matches!(operator, And | Or | Xor | Shl | Shr | Rem)
            && (self.graph.is_float(a) || self.graph.is_float(b))
        {
            let fix = "convert the float with `int(...)`";
            return Err(at.error(format!("`{}` takes integers; {fix}", at.text)));
        }
        Ok(self.graph.binary(operator, a, b))
    }

    fn check_fraction(&self, at: Token, sides: [Id; 2]) -> Parsed<()> {
        let sides = sides.map(|id| self.graph.nodes[id]);
        if let [Some(Number::Int(a)), Some(Number::Int(b))] = sides.map(Node::number)
            && a != 0
            && a.checked_div(b) == Some(0)
        {
            let fix = match sides {
                [Node::Constant(_), Node::Constant(_)] => {
                    format!("write `{a}.0 / {b}` for the fraction")
                }
                _ => "put `float(...)` around the first for the fraction".to_owned(),
            };
            return Err(at.error(format!("`{a} / {b}` is 0, since both are integers; {fix}")));
        }
        Ok(())
    }

    fn operand(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MOST_NESTING {
            let fix = "name a part of it, as in `part = ...;`";
            let message = format!("the formula is nested more than {MOST_NESTING} deep; {fix}");
            return Err(self.tokens[0].error(message));
        }
        let value = if self.accept("-") {
            let value = self.operand()?;
            self.graph.with(Binary::Mul, value, -1)
        } else if self.accept("+") {
            self.operand()?
        } else if self.accept("!") {
            let value = self.operand()?;
            self.graph.with(Binary::Equal, value, 0)
        } else {
            let mut value = self.atom()?;
            while self.accept("[") {
                let dx = self.offset()?;
                self.expect(",")?;
                let (offset, border) = ([dx, self.offset()?], self.signature.border);
                self.expect("]")?;
                value = self.graph.add(Node::Neighbour { source: value, offset, border });
            }
            value
        };
        self.depth -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Parsed {
        if self.accept("(") {
            let value = self.expression(0)?;
            return self.expect(")").map(|()| value);
        }
        if self.accept("$") {
            let name = self.take();
            let known = self.signature.parameters.iter().map(|&(name, _)| name);
            return self.parameter(name).ok_or_else(|| unknown(name, "parameter", known));
        }
        if let Kind::Sign | Kind::End = self.tokens[0].kind {
            return Err(self.unexpected("a name or a number"));
        }
        let token = self.take();
        match token.kind {
            Kind::Number(number) => Ok(self.graph.constant(number)),
            _ if self.accept("(") => self.call(token),
            _ => self.named(token),
        }
    }

    fn named(&mut self, name: Token) -> Parsed {
        let Signature { inputs, parameters, .. } = *self.signature;
        if let Some(&(local, is_measured)) = self.locals.get(name.text) {
            self.measured_reads += usize::from(is_measured);
            return Ok(local);
        }
        let Some(index) = inputs.iter().position(|&(input, _)| input == name.text) else {
            return self.parameter(name).ok_or_else(|| {
                let given = inputs.iter().map(|it| it.0).chain(parameters.iter().map(|it| it.0));
                unknown(name, "input or value", given.chain(self.locals.keys().copied()))
            });
        };
        let (pixel, mut channel) = (inputs[index].1, 0);
        if pixel == Pixel::Rgb {
            if !self.accept(".") {
                let message = format!("`{0}` has colours; pick one, as in `{0}.red`", name.text);
                return Err(name.error(message));
            }
            let word = self.take();
            let found = CHANNELS.iter().position(|&channel| channel == word.text);
            channel = found.ok_or_else(|| unknown(word, "channel", CHANNELS))?;
        }
        Ok(self.graph.add(Node::Input { index, pixel, channel }))
    }

    fn parameter(&mut self, name: Token) -> Option<Id> {
        let &(_, number) = self.signature.parameters.iter().find(|it| it.0 == name.text)?;
        self.measured_reads += usize::from(self.measured.contains(&name.text));
        Some(self.graph.add(Node::Parameter(number)))
    }

    fn offset(&mut self) -> Parsed<i32> {
        let (start, most) = (self.tokens[0], Formula::MOST_REACH);
        let id = self.expression(0)?;
        match self.graph.nodes[id].number() {
            Some(Number::Int(offset)) if offset.unsigned_abs() as usize <= most => Ok(offset),
            _ => {
                Err(start.error(format!("an offset must be a whole number from -{most} to {most}")))
            }
        }
    }

    fn take(&mut self) -> Token<'t> {
        let token = self.tokens[0];
        self.tokens = &self.tokens[usize::from(token.kind != Kind::End)..];
        token
    }

    fn accept(&mut self, sign: &str) -> bool {
        let found = self.tokens[0].text == sign;
        self.tokens = &self.tokens[usize::from(found)..];
        found
    }

    fn expect(&mut self, sign: &str) -> Parsed<()> {
        if self.accept(sign) { Ok(()) } else { Err(self.unexpected(&format!("`{sign}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> ParseError {
        let token = self.tokens[0];
        let hint = match token.text {
            "" => return token.error(format!("the formula ends too soon; add {wanted}")),
            "and" | "AND" => "; write `&&`",
            "or" | "OR" => "; write `||`",
            "if" | "then" | "else" => "; write `if(condition, a, b)`",
            "=" => "; compare with `==`",
            "," => "; a decimal is written with a point",
            "]" => "; a neighbour is written `a[dx, dy]`",
            _ => "",
        };
        token.error(format!("expected {wanted} before `{}`{hint}", token.text))
    }
}

fn unknown<'a>(name: Token, what: &str, known: impl IntoIterator<Item = &'a str>) -> ParseError {
    let known = Vec::from_iter(known);
    let typed: String = name.text.to_lowercase().chars().take(64).collect();
    let distance = |known: &&str| strsim::osa_distance(&typed, &known.to_lowercase());
    let fix = match (name.text, known.iter().copied().min_by_key(distance)) {
        ("not", _) => "write `!`".to_owned(),
        ("if", _) => "write `if(condition, a, b)`".to_owned(),
        ("let", _) => "name a value with `name = ...;`".to_owned(),
        (_, Some(nearest)) if 3 * distance(&nearest) <= typed.len() + 1 => {
            format!("did you mean `{nearest}`?")
        }
        (_, Some(_)) => format!("use one of {}", known.join(", ")),
        (_, None) => "there are none".to_owned(),
    };
    name.error(format!("no {what} is called `{}`; {fix}", name.text))
}
