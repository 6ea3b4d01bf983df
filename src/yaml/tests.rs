use serde_json::json;

use super::*;
use crate::model::Place;

fn fault(text: &str) -> String {
    documents(text, "f").unwrap_err().to_string()
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let table = json!({
        "0644": 420, "0o644": 420, "0x1F": 31, "0b11": 3, "-010": -8, "+7": 7, "089": 89, "1_000": 1000, "1e3": 1000,
        "1.0": 1, "1.10": 1.1, ".5": 0.5, "18446744073709551615": u64::MAX, "1_000.5": 1000.5,
        "yes": true, "On": true, "y": true, "N": false, "OFF": false, "True": true, "~": null, "NULL": null, "": null,
        "'0644'": "0644", "\"yes\"": "yes", "!!str 1": "1", "!!int '1'": 1, "!!binary aGk=": "hi",
        "\"\\ud83d\\ude00\\/\"": "😀/",
    });
    for (text, expected) in table.as_object().unwrap() {
        assert_eq!(&parse(&format!("a: {text}")).unwrap()["a"], expected, "{text}");
    }
    for text in "yEs = 123e456 2024-01-02 1:30 1.2.3 ._5 0x + -inf 0x+1 500m .".split(' ') {
        assert_eq!(parse(&format!("a: {text}")).unwrap()["a"], text);
    }
}

#[test]
fn what_is_written_reads_back_the_same() {
    let texts = [
        "yes", "y", "on", "0644", "089", "1_000", "1__0", "1_", "1_000.5", "1e3", "0o7", "0b1", "0X1", "+1", ".5",
        "1.", "~", "", " a ", "a: b", "a\nb\n", " a\nb", "\n", "a\r\nb", "a\n\n", "#", "- a", "<<", "---", "\u{85}",
        "\t",
    ];
    for text in texts {
        let value = json!({"a": text, text: [text]});
        assert_eq!(parse(&to_string(&value)).unwrap(), value, "{text:?}");
    }
}

#[test]
fn anchors_and_merge_keys_work_at_any_depth() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, <<: [*b, {x: 9, w: 4}]}\nd: {'<<': 1}";
    let value = parse(text).unwrap();
    assert_eq!(value["c"], json!({"x": 1, "y": 2, "z": 3, "w": 4}));
    assert_eq!(value["d"], json!({"<<": 1}));
    let many = format!("a: &a 1\nb: [{}]", "*a, ".repeat(5000));
    assert_eq!(parse(&many).unwrap()["b"].as_array().unwrap().len(), 5000);
}

#[test]
fn documents_know_their_lines_however_they_were_saved() {
    let clean = "# one\na: |\n  x\n  y\n---\n---\n# none\n---\n{\"b\":\t2}\n...\n";
    let expected = vec![(json!({"a": "x\ny\n"}), Place::line("f", 2)), (json!({"b": 2}), Place::line("f", 9))];
    for text in [clean.to_owned(), clean.replace('\n', "\r\n"), format!("\u{feff}{clean}")] {
        assert_eq!(documents(&text, "f").unwrap(), expected);
    }
}

#[test]
fn faults_have_a_line_and_quote_no_value() {
    for (text, expected) in [
        ("a: hunter2\nb: 1\na: 2", "f:3: the key `a` is already set on line 1"),
        ("a: 1\nb: !hunter2", "f:2: a YAML tag"),
        ("a: !vault hunter2", "f:1: `!vault` is only read in an Ansible inventory"),
        ("a: 1\nb: *hunter2", "f:2: not valid YAML"),
        ("a: 1\nb: hunter2: x", "f:2: not valid YAML"),
        ("a: 1\nb: {{ hunter2 }}", "f:2: a list or map is used as a key"),
        ("a:\u{a0}hunter2\nb: 1", "f:1: not valid YAML: a no-break space"),
        ("a: &a [*a]", "f:1: an alias within its own anchor"),
        ("<<: hunter2", "f:1: `<<` takes a map"),
    ] {
        let message = fault(text);
        assert!(message.starts_with(expected) && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(parse("a: 1\na: 1").unwrap(), json!({"a": 1}));
}

#[test]
fn nesting_is_limited_however_it_is_reached() {
    let flow = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deepest = parse(&flow(MAX_DEPTH)).unwrap();
    assert_eq!(parse(&to_string(&deepest)).unwrap(), deepest);
    let by_alias = format!("a: &a {}\nb: {}*a{}", flow(150), "[".repeat(50), "]".repeat(50));
    for text in [flow(MAX_DEPTH + 1), flow(100_000), "- ".repeat(100_000), "{a: ".repeat(300), by_alias] {
        assert!(fault(&text).contains("limit of 200 levels"), "{}", fault(&text));
    }
}

#[test]
fn aliases_and_documents_are_limited() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let bomb = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    assert!(fault(&bomb).contains("aliases expand past their limit"));
    assert_eq!(fault(&"--- 1\n".repeat(MAX_OBJECTS + 1)), "f:50001: more than the limit of 50,000 objects");
}

#[test]
fn light_values_are_limited_by_their_number() {
    let list = |length| format!("- [{}]\n", "0,".repeat(length));
    assert_eq!(fault(&list(500_001)), "f:1: a list or map is longer than the limit of 500,000 entries");
    assert_eq!(
        fault(&list(500_000).repeat(4)),
        "f:4: holds more than the limit of 2 million keys and values for one file"
    );
}

#[test]
fn what_is_escaped_for_a_terminal_is_written_in_quotes() {
    for character in ['\u{202e}', '\u{2028}', '\u{1b}', '\u{9b}'] {
        let text = format!("a{character}b");
        for value in [json!({"a": [&text, format!("two\nlines{character}\n")]}), json!({&text: 1})] {
            let printed = to_string(&value).replace(character, &format!("\\u{:04x}", u32::from(character)));
            assert_eq!(parse(&printed).unwrap(), value, "{printed}");
        }
    }
}
