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
        "{{ ['ab', 'b', ['a']] | select('contains', 'a') | list }}": ["ab", ["a"]],
        "{{ (map.missing | default({})).y | default(3) }}": 3,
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
fn a_default_that_comes_too_late_is_told_where_to_go() {
    let help = run("{{ map.missing.y | default(3) }}").unwrap_err().help;
    assert_eq!(help.as_deref(), Some("define it, or write `(map.missing | default({})).y`"));
}

#[test]
fn password_hashes_are_valid_and_the_same_in_every_release() {
    let file = run("{{ {'bo': 'same', 'al': 'same'} | htpasswd(rounds=4) }}").unwrap();
    let lines: Vec<_> = file.as_str().unwrap().lines().filter_map(|line| line.split_once(':')).collect();
    let [("al", first), ("bo", second)] = lines[..] else { panic!("{file}") };
    assert!(first != second && [first, second].iter().all(|hash| bcrypt::verify("same", hash).unwrap()));
    assert_eq!(first, "$2y$04$XMk73Ozps5xJRCeCDztC0uUsEYDD4Ii0R6lPDY1SIcTpO9Ys0S6QC");
    assert_ne!(run("{{ {'bo': 'same', 'al': 'same'} | htpasswd(rounds=4, seed='prod') }}").unwrap(), file);

    // The salt says nothing of the password.
    let hashes = run("{{ ['a', 'b'] | map('password_hash', 'bcrypt', rounds=4) | list }}").unwrap();
    let [a, b] = [0, 1].map(|index| hashes[index].as_str().unwrap());
    assert!(a[..29] == b[..29] && bcrypt::verify("a", a).unwrap(), "{hashes}");
}

#[test]
fn a_filter_says_what_it_takes() {
    for (expression, expected) in [
        ("{'a:b': 'p'} | htpasswd", "the name \"a:b\""),
        ("{'a\\nroot': 'p'} | htpasswd", "no way to write"),
        ("{'a': none} | htpasswd", "the password of a"),
        ("['a'] | htpasswd", "a map"),
        ("'p' | password_hash('md5')", "sha512, sha256 or bcrypt"),
        ("'p' | password_hash('bcrypt', 'short')", "22 letters"),
        ("'p' | password_hash('bcrypt', rounds=31)", "limit"),
        ("'p' | password_hash(rounds=999999999)", "limit"),
        ("'p' | password_hash(salt='a$b')", "a salt is"),
        ("'p' | hash('crc')", "md5, sha1"),
        ("'text' | union([1])", "takes lists"),
        ("'http://h:x' | urlsplit", "port"),
        ("'http://h' | urlsplit('host')", "hostname"),
        ("'v1' is version('1', '>')", "start with `v`"),
        ("'1' is version('1', '=>')", "operators"),
        ("'1' is version('1.0.0', version_type='semver')", "1.2.3"),
        ("map | json_query('a[')", "at character"),
        ("map | json_query('[@,@][] | ' * 40 ~ '@')", "limit"),
        ("map | json_query('(' * 5000)", "limit"),
    ] {
        let error = run(&format!("{{{{ {expression} }}}}")).expect_err(expression);
        assert!(error.message.contains(expected), "{expression}: {error}");
    }
}

#[test]
fn omit_leaves_out_its_entry() {
    let scope = crate::template::scope::Names::new().into_scope();
    let expected = json!({"c": ["x"], "d": "ab"});
    let quoted = "a: '{{ nope | default(omit) }}'\nc: [x, '{{ omit }}']\nd: a{{ omit }}b\n";
    assert_eq!(scope.documents(&format!("{quoted}b: {{{{ omit }}}}"), "f").unwrap()[0].0, expected);
    let node = crate::yaml::Reader::new(quoted, "f").document().unwrap().unwrap();
    assert_eq!(scope.expand(&node).unwrap().into_value(), expected);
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
        "{{ nmae | flatten }}",
        "{{ [1] | union(nmae) }}",
        "{{ nmae | json_query('a') }}",
        "{{ nmae | htpasswd }}",
        "{{ nmae is version('1') }}",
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
