use serde_json::{Value, json};

use super::*;
use crate::model::InputError;

fn run(text: &str) -> Result<Value, InputError> {
    let context = json!({"name": "web", "on": true, "none_": null, "map": {"a": 1, "b": {"c": 2}}});
    expand(&environment(), text, from_json(&context))
}

#[test]
fn templates_and_filters() {
    let table = json!({
        "{{ map.b }}": {"c": 2}, "{{- on -}}": true, "{{ on }}\n": true, "{{ name }}-{{ on }}{{ none_ }}": "web-true",
        "x{{ [on] }}": "x[true]", "{{ on | string }}": "true", "{{ {'a': {'b': 1}} }}": {"a": {"b": 1}},
        "${x} {#": "${x} {#", "{{ nope | default(3) }}": 3, "{{ name.upper() }}": "WEB",
        "{{ ['no', 'False', '', 'YES', 1] | map('bool') | list }}": [false, false, false, true, true],
        "{{ name | b64encode }}": "d2Vi", "{{ 'd2Vi' | b64decode }}": "web", "{{ on | ternary(1, 2) }}": 1,
        "{{ 'a.b' | regex_replace('(a)' ~ '.' | regex_escape, '\\1$-\\\\1') }}": "a$-ab",
        "{{ 'AB' | regex_replace('(?P<x>a)', '\\\\g<x>_', ignorecase=true) }}": "A_B",
        "{{ ['v12' | regex_search('[0-9]+'), 'v12' | regex_search('v(.)', '\\\\1'), 'v' | regex_search('x')] }}":
            ["12", ["1"], null],
        "{{ [name is match('e'), name is search('e')] }}": [false, true],
        "{{ {'a': 'yes'} | to_yaml | from_yaml }}": {"a": "yes"}, "{{ map.b | to_json }}": "{\"c\":2}",
        "{{ map | combine({'b': {'d': 3}}) }}": {"a": 1, "b": {"d": 3}},
        "{{ map | combine({'b': {'d': 3}}, {'a': 0}, recursive=true) }}": {"a": 0, "b": {"c": 2, "d": 3}},
        "{{ dict(['a'] | zip([1]), b=2) }}": {"a": 1, "b": 2}, "{{ dict(map.b) }}": {"c": 2},
        "{{ '{:>4}|{a}'.format(name, a=1) }}": " web|1", "{{ '%s=%03d' | format(name, 7) }}": "web=007",
        "{{ 'a,a' | replace('a', 'b', count=1) | split(',') | map('upper') | list }}": ["B", "A"],
        "{{ map.b | dict2items }}": [{"key": "c", "value": 2}], "{{ map.b | dict2items | items2dict }}": {"c": 2},
    });
    for (text, expected) in table.as_object().unwrap() {
        assert_eq!(run(text).as_ref(), Ok(expected), "{text}");
    }
}

#[test]
fn what_is_undefined_is_named_wherever_it_hides() {
    for text in [
        "{{ nmae }}",
        "x{{ nmae }}",
        "{{ [nmae] }}",
        "x{{ {'a': nmae} }}",
        "{{ nmae | to_json }}",
        "{{ nmae | bool }}",
        "{{ nmae | b64encode }}",
        "{{ nmae | upper }}",
        "{{ 'a' ~ nmae }}",
        "{% if nmae %}x{% endif %}",
        "{{ other | default(1) }}{{ nmae }}",
        "{{ nmae.x }}",
        "{{ nmae > 1 }}",
        "{{ nmae + 1 }}",
        "{{ nmae | length }}",
        "{{ nmae | regex_escape }}",
        "{{ [nmae] | join }}",
        "{{ nmae | int }}",
    ] {
        let error = run(text).expect_err(text);
        assert_eq!(
            [&error.message, &error.help.unwrap_or_default()],
            ["`nmae` is undefined", "did you mean `name`?"],
            "{text}"
        );
    }
    assert_eq!(run("{{ map.bb }}").unwrap_err().help.unwrap(), "did you mean `map.b`?");
    assert!(run("{{ 'ture' | bool }}").is_err());
}

#[test]
fn work_is_limited() {
    // A smaller budget than the real one keeps this quick.
    let mut env = environment();
    env.set_fuel(env.fuel().map(|fuel| fuel / 100));
    for text in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% set n = namespace(x='x') %}{% for a in range(99) %}{% set n.x = n.x ~ n.x %}{% endfor %}",
        "{% set n = namespace(x=1) %}{% for a in range(99) %}{% set n.x = [n.x, n.x] %}{% endfor %}{{ n.x }}",
        "{% set n = namespace(x='x') %}{% for a in range(99) %}{% set n.x = n.x | b64encode %}{% endfor %}",
        "{% set n = namespace(x='xx') %}{% for a in range(9) %}{% set n.x = n.x | regex_replace('.', n.x) %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        &format!("a {{{{ 1{} }}}}", "+1".repeat(1_000_000)),
    ] {
        let error = expand(&env, text, ()).expect_err(text);
        assert!(error.message.contains("limit"), "{text}: {error}");
    }
}

#[test]
fn no_step_makes_a_huge_value() {
    let env = environment();
    for expression in [
        "'{:>3000000000}'.format('a')",
        "'{:.3000000000f}'.format(1.0)",
        "'%3000000000s' | format('a')",
        "('{0}' * 100000).format('a' * 100000)",
        "('%(a)s' * 100000) | format(a='a' * 100000)",
        "'a' * 3000000000",
        "[1] * 3000000000",
        "range(3000000000)",
        "MANY",
        "MANY | pprint",
        "MANY | upper",
        "[MANY] | map('trim') | list",
        "MANY | join",
        "''.join(MANY)",
        "'{}'.format({'a': MANY})",
        "debug(MANY)",
        "(',' * 3000000).split(',')",
        "('\n' * 3000000) | lines",
        "([{'key': 'a' * 1000000, 'value': 1}] * 5000) | items2dict",
        "dict([MANY] * 5000)",
        "('a' * 100000) | replace('a', 'b' * 100000)",
        r"('a' * 100000) | regex_replace('.+', '\\0' * 50000)",
        r"('a' * 100000) | regex_search('.+', '\\0' * 50000)",
    ] {
        let error = evaluate(&env, &expression.replace("MANY", "(['a' * 1000000] * 5000)"), ()).expect_err(expression);
        assert!(error.message.contains("limit"), "{expression}: {error}");
    }
}
