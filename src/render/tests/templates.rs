use super::*;
use crate::template::jinja;
use crate::template::scope::Names;

fn render(source: &str, x: Value) -> Result<Vec<Value>, InputError> {
    let mut names = Names::new();
    names.add("x", jinja::from_json(&x));
    Ok(names.into_scope().documents(source, "f")?.into_iter().map(|(value, _)| value).collect())
}

#[test]
fn alone_and_unquoted_a_value_keeps_its_type() {
    for x in [json!(1), json!(true), json!(null), json!(""), json!("yes"), json!([]), json!({"a": [1, {"b": "c: d"}]})]
    {
        let expected = json!({"a": x, "b": [x], "c": {"d": x}});
        assert_eq!(render("a: {{ x }}\nb:\n- {{ x }}\nc: {d: {{ x }} }", x).unwrap(), [expected]);
    }
    let text = render("a: '{{ x }}'\nb: {{ x }}{{ x }}\nc: |\n  {{ x }}\n{{ x }}: 0644", json!(1)).unwrap();
    assert_eq!(text, [json!({"a": "1", "b": "11", "c": "1\n", "1": 420})]);
}

#[test]
fn a_value_never_becomes_syntax() {
    const PIECES: [&str; 30] = [
        "\n",
        "\r\n",
        "\n---\n",
        ": ",
        " #",
        "'",
        "\"",
        "\\",
        "{",
        "}",
        "[",
        "]",
        ", ",
        "- ",
        "&a",
        "*a",
        "!t",
        "|",
        ">",
        " ",
        "\t",
        "\0",
        "{{ x }}",
        "{% if %}",
        "yes",
        "0644",
        "é",
        "\u{E000}0\u{E001}",
        "\u{E000}",
        "\u{FEFF}",
    ];
    let source = r#"
{% macro twice(v) %}{{ v }}{{ v }}{% endmacro %}
{% set captured %}<{{ x }}>{% endset %}
plain: {{ x }}
within: a{{ x }}b
single: '{{ x }}'
double: "<{{ x }}"
block: |
  {{ x }}
flow: [{{ x }}, 1]  # {{ x }}
key: {k{{ x }}: 1}
macro: {{ twice(x) }}
captured: {{ captured | b64encode | b64decode }}
embedded: {{ {'a': x} | to_yaml | from_yaml }}
"#;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let x: String = (0..random.usize(..6)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        let expected = json!({
            "plain": x, "within": format!("a{x}b"), "single": x, "double": format!("<{x}"), "block": format!("{x}\n"),
            "flow": [x, 1], "key": {format!("k{x}"): 1}, "macro": x.repeat(2), "captured": format!("<{x}>"),
            "embedded": {"a": x},
        });
        assert_eq!(render(source, json!(x)), Ok(vec![expected]), "{x:?}");
    }
}

#[test]
fn numbers_and_bools_become_text_in_label_maps() {
    let rendered = render("nodeSelector: {{ x }}\nlabels: {a: {{ x.a }} }\nother: {{ x }}", json!({"a": 1, "b": true}));
    let expected = json!({"nodeSelector": {"a": "1", "b": "true"}, "labels": {"a": "1"}, "other": {"a": 1, "b": true}});
    assert_eq!(rendered.unwrap(), [expected]);
}

#[test]
fn a_loop_spans_documents_and_each_knows_its_line() {
    let source =
        "\u{FEFF}{# a\ncomment #}\r\n{% for n in range(2) %}\r\n---\r\nn: {{ n }}\r\n{% endfor %}\r\n---\r\nlast: 1";
    let documents = Names::new().into_scope().documents(source, "f").unwrap();
    let lines: Vec<Value> = documents.into_iter().map(|(value, place)| json!([value, place.line])).collect();
    assert_eq!(json!(lines), json!([[{"n": 0}, 5], [{"n": 1}, 5], [{"last": 1}, 8]]));
}

#[test]
fn a_fault_has_the_template_s_line() {
    for (source, expected) in [
        ("a: 1\nb: {{ xx }}", "f:2: `xx` is undefined"),
        ("a: 1\nb: {{ x | indent(2) }}", "f:2: `indent` has no use here"),
        ("a: {{ x | safe }}", "f:1: `safe` has no use here"),
        ("a: 1\n{% if %}", "f:2: syntax error"),
        ("a:\n{% for n in range(9) %}\n- {{ x }}\n{% endfor %}\nb: c: d", "f:5: not valid YAML"),
        ("a:\n  b: 1\n  {{ x }}\nc: 1", "f:3: not valid YAML…write `key: {{ x }}`"),
    ] {
        let error = render(source, json!("one\ntwo")).unwrap_err();
        let shown = format!("{error} | {}", error.help.as_deref().unwrap_or_default());
        assert!(expected.split('…').all(|part| shown.contains(part)), "{shown}");
    }
}

#[test]
fn a_template_that_nests_without_end_does_not_overflow_the_stack() {
    let nest = "{% set n = namespace(x=1) %}{% for a in range(30000) %}{% set n.x = [n.x] %}{% endfor %}a: {{ n.x }}";
    Project::new().file("c/a.j2", nest).refuses("c/a.j2:1…limit of 200 levels");
    let sum = thing(&format!("spec: {{{{ {}1 }}}}", "1+".repeat(5000)));
    assert_eq!(Project::new().file("c/a.j2", &sum).objects()[0]["spec"], 5001);
}

#[test]
fn an_expression_too_long_to_compile_is_refused_wherever_it_is_read() {
    let long = format!("{{{{ {}x }}}}", "1+".repeat(20_000));
    Project::new().file("c/a.j2", &long).entry("vars: {y: 1}").refuses("c/a.j2…limit of 32 KiB");
    Project::new().file("c/a.j2", "{% include '_b.j2' %}").file("c/_b.j2", &long).refuses("limit of 32 KiB");
}

#[test]
fn a_variable_may_be_read_by_an_included_file_alone() {
    let project = Project::new().file("c/a.j2", &thing("{% include '_b.j2' %}"));
    let project = project.file("c/_b.j2", "{%- include \"_c.j2\" %}").file("c/_c.j2", "spec: {{ size }}");
    let project = project.entry("vars: {size: 1}");
    assert_eq!(project.objects()[0]["spec"], 1);
    project.entry("vars: {sise: 1}").refuses("did you mean `size`?");
}
