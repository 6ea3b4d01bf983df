//! Templates and their failures. Parsing and precedence are compared with Ansible itself in `tests/e2e`.

use serde_json::json;

use super::*;

/// `hunter2`, encrypted by `ansible-vault` with the password `secret`.
const VAULTED: &str = "!vault |
  $ANSIBLE_VAULT;1.1;AES256
  31646664616233393662306431313431636666366433343339313962313231313735326138336538
  3633316431343330363034303739383731343136363465390a616630643939643630366166336565
  66653265396630393331336234643533636434646363343032396537326364386337653937363333
  3431613235613562350a363866383363663035646238396561653031376631653632363638343131
  6666
";

fn load(vars: &str, password: Option<&str>) -> (Variables, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    std::fs::create_dir(folder.path().join("group_vars")).unwrap();
    write("group_vars/OSEv3.yml", vars);
    write("note.txt", "{{ as it is }}\n");
    let hosts = write("hosts", "[OSEv3:children]\nmasters\n[masters]\nm1.example ip=1\nm2.example ip=2\n");
    let password = password.map(|password| write("password", password));
    (Variables::load(&[hosts], &[], password.as_deref()).unwrap(), folder)
}

#[test]
fn templates_expand() {
    let cases = [
        ("'{{ list }}'", json!([1, "m1"])),
        ("{k: 'v{{ list[0] }}'}", json!({"k": "v1"})),
        ("'{{ broken | default(3) }}'", json!(3)),
        ("!unsafe '{{ .Go }}'", json!("{{ .Go }}")),
        ("!unsafe [{k: '{{ .Go }}'}]", json!([{"k": "{{ .Go }}"}])),
        (r#"'{% raw %}{{ "\n" }}{% endraw %}'"#, json!(r#"{{ "\n" }}"#)),
        (r#"'{{ inventory_hostname | regex_replace("(\w+)\..*", "\1") }}'"#, json!("m1")),
        ("'{{ hostvars[groups.masters[1]].list[1] }}'", json!("m2")),
        (r#"'{{ groups.OSEv3 | map("extract", hostvars, "ip") | list }}'"#, json!([1, 2])),
        ("'{{ openshift_image_tag }}'", json!("v3.11")),
        ("'{{ group_names }}'", json!(["OSEv3", "masters"])),
        (r#"'{{ lookup("file", "note.txt") }}'"#, json!("{{ as it is }}")),
        (r#"'{{ lookup("file", inventory_dir ~ "/note.txt", rstrip=false) }}'"#, json!("{{ as it is }}\n")),
        (r#"'{{ lookup("env", "FITOUT_NEVER_SET") | default("none", true) }}'"#, json!("none")),
    ];
    for (written, expected) in cases {
        let vars = format!("x: {written}\nlist: [1, '{{{{ inventory_hostname_short }}}}']\nbroken: '{{{{ nope }}}}'");
        assert_eq!(load(&vars, None).0.get("x"), Ok(Some(expected)), "{written}");
    }
}

#[test]
fn failures_give_the_line_and_cause_but_no_value() {
    let chain = |link: &str| -> String {
        let links = (1..30).map(|n| format!("\nv{n}: '{}'", link.replace('N', &format!("v{}", n + 1))));
        format!("x: '{{{{ v1 }}}}'{}\nv30: end", links.collect::<String>())
    };
    let cases = [
        ("x: '{{ y }}'\ny: 'hunter2{{ nope }}'".to_owned(), 2, "y: `nope` is undefined"),
        ("x: '{{ y | default(1) }}'\ny: '{{ x }}'".to_owned(), 1, "x -> y -> x"),
        ("x: 'hunter2 {{ .Go }}'".to_owned(), 1, "syntax error"),
        ("x: '{{ 1 | regex_search(y) }}'\ny: (hunter2".to_owned(), 1, "cannot use the value"),
        ("x: '{{ hostvars[inventory_hostname] }}'\ny: hunter2".to_owned(), 1, "not iterable"),
        ("x: '{{ lookup(\"pipe\", \"id\") }}'".to_owned(), 1, "lookup('pipe') is not supported"),
        ("x: '{{ lookup(\"file\", \"gone.txt\") }}'".to_owned(), 1, "gone.txt"),
        (format!("x: '{{{{ y | default(1) }}}}'\ny: {VAULTED}"), 2, "y: it is encrypted"),
        (
            chain("{{ N }}").replace(" '", &format!(" {}'", "[".repeat(16))).replace("}'", "}']]]]]]]]]]]]]]]]"),
            17,
            "name each other past the limit of 16",
        ),
        (format!("x: {}'{{{{ 1 }}}}'{}", "[".repeat(17), "]".repeat(17)), 1, "nested past the limit of 16"),
        (chain(&"{{ N }}".repeat(16)).replace("v9: '", "v9: end\nunused: '"), 4, "limit of 16 MiB"),
    ];
    for (vars, line, cause) in cases {
        let error = load(&vars, None).0.get("x").unwrap_err();
        assert!(error.message.contains(cause), "{error}");
        assert_eq!(error.place.as_ref().and_then(|place| place.line), Some(line), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn what_comes_from_a_vault_is_secret_once_used() {
    let vars = format!("key: {VAULTED}x: {{made: '{{{{ key | upper }}}}', plain: open}}\ny: 1");
    assert_eq!(load(&vars, None).0.get("y"), Ok(Some(json!(1))));
    assert!(load(&vars, Some("wrong")).0.get("x").unwrap_err().message.contains("does not open"));

    let (variables, _folder) = load(&vars, Some("secret\r\n"));
    assert!(variables.secrets().is_empty());
    assert_eq!(variables.get("x"), Ok(Some(json!({"made": "HUNTER2", "plain": "open"}))));
    assert_eq!(variables.secrets(), ["HUNTER2", "hunter2"]);
}

#[test]
fn a_component_cannot_default_its_way_past_a_broken_variable() {
    let (variables, _folder) = load("x: '{{ nope }}'", None);
    let evaluate = |expression| {
        let context = minijinja::context! { ansible => variables.to_template_value() };
        crate::template::jinja::evaluate(&crate::template::jinja::environment(), expression, context)
    };
    assert_eq!(evaluate("ansible.openshift_image_tag | default(1)"), Ok(json!(1)));
    assert_eq!(evaluate("ansible.x | default(1)"), Err(variables.get("x").unwrap_err()));
}
