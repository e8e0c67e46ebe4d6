//! Makes a tree of an expression's tokens, with C's precedence.

use super::{Fault, evaluate::Scalar, tokens::Token};

const MOST_LEVELS: u32 = 64;
const FUNCTIONS: [&str; 3] = ["min", "max", "ceil_div"];

/// C reads `2 <= A <= 3` as `(2 <= A) <= 3`, which nobody means, so these cannot follow each other.
pub(super) const COMPARISONS: &[&str] = &["==", "!=", "<", "<=", ">", ">="];

/// From the loosest to the tightest.
const BINARY: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    COMPARISONS,
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// A sign or a function, and its place.
#[derive(Clone, Copy)]
pub(super) struct Operator {
    pub name: &'static str,
    pub at: usize,
}

pub(super) enum Node {
    Literal(Scalar),
    Name(String, usize),
    Unary(Operator, Box<Node>),
    /// A value, and operations on it from left to right. A long sum is thus no deep tree.
    Chain(Box<Node>, Vec<(Operator, Node)>),
    /// `condition ? yes : no`.
    Choice(Operator, Box<[Node; 3]>),
}

/// A tree, and the names in it with their places.
type Parsed = (Node, Vec<(String, usize)>);

pub(super) struct Parser {
    tokens: Vec<(Token, usize)>,
    next: usize,
    levels: u32,
    names: Vec<(String, usize)>,
}

impl Parser {
    pub(super) fn new(tokens: Vec<(Token, usize)>) -> Self {
        Self { tokens, next: 0, levels: 0, names: Vec::new() }
    }

    pub(super) fn is_too_deep(&self) -> bool {
        self.levels > MOST_LEVELS
    }

    /// Reads all the tokens, as expressions that are separated by commas.
    pub(super) fn list(&mut self) -> Result<Vec<Parsed>, Fault> {
        let mut list = Vec::new();
        loop {
            list.push((self.choice()?, std::mem::take(&mut self.names)));
            if self.take(&[","]).is_none() {
                break;
            }
        }
        match self.tokens[self.next].0 {
            Token::End => Ok(list),
            _ => Err(self.missing("an operator")),
        }
    }

    fn missing(&self, what: &str) -> Fault {
        Fault::new(self.tokens[self.next].1, format!("{what} should come here"))
    }

    /// Takes the next token if it is one of `signs`.
    fn take(&mut self, signs: &[&str]) -> Option<Operator> {
        match self.tokens[self.next] {
            (Token::Sign(name), at) if signs.contains(&name) => {
                self.next += 1;
                Some(Operator { name, at })
            }
            _ => None,
        }
    }

    fn expect(&mut self, sign: &str) -> Result<Operator, Fault> {
        self.take(&[sign]).ok_or_else(|| self.missing(&format!("`{sign}`")))
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<Node, Fault>) -> Result<Node, Fault> {
        self.levels += 1;
        if self.is_too_deep() {
            return Err(self.missing("no further level"));
        }
        let node = read(self)?;
        self.levels -= 1;
        Ok(node)
    }

    fn choice(&mut self) -> Result<Node, Fault> {
        let condition = self.binary(0)?;
        let Some(operator) = self.take(&["?"]) else { return Ok(condition) };
        let yes = self.nested(Self::choice)?;
        self.expect(":")?;
        let no = self.nested(Self::choice)?;
        Ok(Node::Choice(operator, Box::new([condition, yes, no])))
    }

    fn binary(&mut self, precedence: usize) -> Result<Node, Fault> {
        let Some(signs) = BINARY.get(precedence) else { return self.unary() };
        let first = self.binary(precedence + 1)?;
        let mut steps = Vec::new();
        while let Some(operator) = self.take(signs) {
            if *signs == COMPARISONS && !steps.is_empty() {
                let message =
                    "comparisons cannot be chained; write `a < b && b < c`, or add parentheses";
                return Err(Fault::new(operator.at, message));
            }
            steps.push((operator, self.binary(precedence + 1)?));
        }
        Ok(if steps.is_empty() { first } else { Node::Chain(Box::new(first), steps) })
    }

    fn unary(&mut self) -> Result<Node, Fault> {
        if let Some(operator) = self.take(&["-", "+", "!", "~"]) {
            return Ok(Node::Unary(operator, Box::new(self.nested(Self::unary)?)));
        }
        if self.take(&["("]).is_some() {
            let inner = self.nested(Self::choice)?;
            self.expect(")")?;
            return Ok(inner);
        }
        match self.tokens[self.next].clone() {
            (Token::Literal(value), _) => {
                self.next += 1;
                Ok(Node::Literal(value))
            }
            (Token::Name(name), at) => {
                self.next += 1;
                if self.take(&["("]).is_some() {
                    return self.call(&name, at);
                }
                self.names.push((name.clone(), at));
                Ok(Node::Name(name, at))
            }
            (Token::Sign(_) | Token::End, _) => Err(self.missing("a value")),
        }
    }

    /// Reads a function's arguments. `min` and `max` take any number from two on.
    fn call(&mut self, name: &str, at: usize) -> Result<Node, Fault> {
        let Some(name) = FUNCTIONS.into_iter().find(|known| *known == name) else {
            return Err(Fault::new(at, "the only functions are min, max and ceil_div"));
        };
        let operator = Operator { name, at };
        let first = self.nested(Self::choice)?;
        self.expect(",")?;
        let mut steps = vec![(operator, self.nested(Self::choice)?)];
        while name != "ceil_div" && self.take(&[","]).is_some() {
            steps.push((operator, self.nested(Self::choice)?));
        }
        self.expect(")")?;
        Ok(Node::Chain(Box::new(first), steps))
    }
}
