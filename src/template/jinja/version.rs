//! The test `version`, as in `v is version('4.14', '>=')`.

use std::cmp::Ordering;
use std::sync::LazyLock;

use minijinja::value::Kwargs;
use minijinja::{Error, Value as Jinja};
use regex::Regex;

use super::value::{invalid, or_named, text_of};

pub fn is_version(value: &Jinja, other: &Jinja, operator: Option<&str>, options: Kwargs) -> Result<bool, Error> {
    let operator = or_named(operator, &options, "operator")?.unwrap_or("eq");
    let is_strict = options.get::<Option<bool>>("strict")?.unwrap_or(false);
    let scheme = options.get::<Option<&str>>("version_type")?.unwrap_or(if is_strict { "strict" } else { "loose" });
    options.assert_all_used()?;
    let (value, other) = (text_of(value)?, text_of(other)?);
    if value.is_empty() || other.is_empty() {
        return Err(invalid("`version` cannot compare an empty version"));
    }
    let order = match scheme {
        "loose" => compare_loose(&value, &other)?,
        "strict" => Release::strict(&value)?.cmp(&Release::strict(&other)?),
        "semver" | "semantic" => Release::semantic(&value)?.cmp(&Release::semantic(&other)?),
        _ => return Err(invalid("`version_type` is loose, strict or semver")),
    };
    Ok(match operator {
        "==" | "=" | "eq" => order.is_eq(),
        "!=" | "<>" | "ne" => order.is_ne(),
        "<" | "lt" => order.is_lt(),
        "<=" | "le" => order.is_le(),
        ">" | "gt" => order.is_gt(),
        ">=" | "ge" => order.is_ge(),
        _ => return Err(invalid("`version` takes one of the operators ==, !=, <, <=, > and >=")),
    })
}

/// In the order of semantic versioning: a number comes before any word.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Number(u128),
    Word(&'a str),
}

impl<'a> Part<'a> {
    fn new(text: &'a str) -> Self {
        text.parse().map_or(Self::Word(text), Self::Number)
    }
}

/// Python cannot order a number and a word, and a guess would put `v1.2` after `9`.
fn compare_loose(one: &str, other: &str) -> Result<Ordering, Error> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[0-9]+|[a-z]+|[^0-9a-z.]+").expect("the pattern is valid"));
    let [one, other]: [Vec<Part>; 2] =
        [one, other].map(|text| PART.find_iter(text).map(|part| Part::new(part.as_str())).collect());
    match one.iter().zip(&other).find(|(one, other)| one != other) {
        Some((Part::Number(_), Part::Word(_)) | (Part::Word(_), Part::Number(_))) => {
            Err(invalid("`version` cannot order a number and a word: does only one of the versions start with `v`?"))
        }
        _ => Ok(one.cmp(&other)),
    }
}

/// Its fields are in the order in which they are compared.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Release<'a> {
    numbers: [Part<'a>; 3],
    is_final: bool,
    pre_release: Vec<Part<'a>>,
}

impl<'a> Release<'a> {
    fn strict(text: &'a str) -> Result<Self, Error> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?$").expect("the pattern is valid")
        });
        Self::read(&FORM, text).ok_or_else(|| invalid("a strict version looks like 1.2, 1.2.3 or 1.2.3b1"))
    }

    fn semantic(text: &'a str) -> Result<Self, Error> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([0-9]+)\.([0-9]+)\.([0-9]+)(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?$")
                .expect("the pattern is valid")
        });
        Self::read(&FORM, text).ok_or_else(|| invalid("a semantic version looks like 1.2.3 or 1.2.3-rc.1, with no `v`"))
    }

    /// The first three groups of `form` are the numbers, and any others the pre-release.
    fn read(form: &Regex, text: &'a str) -> Option<Self> {
        let found = form.captures(text)?;
        let numbers = [1, 2, 3].map(|group| Part::new(found.get(group).map_or("0", |number| number.as_str())));
        let later = found.iter().skip(4).flatten();
        let pre_release: Vec<Part> = later.flat_map(|group| group.as_str().split('.')).map(Part::new).collect();
        Some(Self { numbers, is_final: pre_release.is_empty(), pre_release })
    }
}
