use std::time::Duration;

use super::{Fleet, Shard};
use crate::model::InputError;
use crate::yaml::Node;

const FLEET: &str = "
clusters:
  dev:
  canary: {labels: {env: staging, ring: 1}, needs: dev, soak: 90}
  staging: {labels: {env: staging}, needs: [env=staging], soak: 10m}
  prod-eu: {labels: {env: prod, region: eu}, needs: [env=staging, canary]}
  prod-us: {labels: {env: prod, region: us}, needs: [env=prod+region=eu]}
";

fn read(text: &str) -> Result<Fleet, InputError> {
    Fleet::of(&Node::parse(text, "fleet.yaml")?)
}

#[test]
fn needs_are_names_or_selectors_and_never_the_cluster_itself() {
    for text in [FLEET.to_owned(), format!("\u{feff}---{}", FLEET.replace('\n', "\r\n"))] {
        let fleet = read(&text).unwrap();
        let needs: Vec<_> = fleet.entries.values().map(|entry| entry.needs.join(" ")).collect();
        assert_eq!(needs, ["", "dev", "canary", "canary staging", "prod-eu"]);
        assert_eq!((fleet.parallel, fleet.max_failures), (10, 0));
        assert_eq!(fleet.entries["canary"].soak, Duration::from_secs(90));
    }
}

#[test]
fn names_and_selectors_add_up_in_the_order_of_the_file() {
    let fleet = read(FLEET).unwrap();
    for (terms, expected) in [
        ("", Ok("dev canary staging prod-eu prod-us")),
        ("env=prod dev prod-eu", Ok("dev prod-eu prod-us")),
        ("env=staging+ring=1", Ok("canary")),
        ("stagin", Err("did you mean `staging`?")),
        ("env=prd", Err("did you mean `env=prod`?")),
        ("env=staging+region=eu", Err("no cluster has all the labels")),
    ] {
        let terms: Vec<_> = terms.split_whitespace().map(String::from).collect();
        match (fleet.choose(&terms), expected) {
            (Ok(chosen), Ok(names)) => {
                assert_eq!(chosen.iter().map(|entry| entry.member.name.as_str()).collect::<Vec<_>>().join(" "), names)
            }
            (Err(error), Err(text)) => assert!(format!("{error:?}").contains(text), "{error:?}"),
            (got, _) => panic!("{terms:?}: {got:?}"),
        }
    }
}

#[test]
fn a_fault_has_its_line() {
    for (text, expected) in [
        ("", "fleet.yaml:1: the fleet has no cluster"),
        ("clusters: {}", "fleet.yaml:1: the fleet has no cluster"),
        ("name: a\ncomponents: {}", "fleet.yaml:2: this is an inventory"),
        ("clusters: {a: }\nparalel: 2", "did you mean `parallel`?"),
        ("clusters: {a: }\nparallel: 0", "fleet.yaml:2: `parallel` must be at least 1"),
        ("clusters: {a: }\ninventory: nowhere.yaml", "fleet.yaml:2: there is no inventory nowhere.yaml"),
        ("clusters:\n  a=b:", "fleet.yaml:2: `a=b` is not a valid name"),
        ("clusters:\n  a:\n    context:", "fleet.yaml:3: `context` is empty"),
        ("clusters:\n  a:\n    soak: soon", "fleet.yaml:3: `soon` is not a duration"),
        ("clusters:\n  a:\n    labels: {b: 'c,d'}", "fleet.yaml:3: the label `b`"),
        ("clusters:\n  a:\n    needs: a", "fleet.yaml:3: the needs of `a`: `a` is only this cluster itself"),
        ("clusters:\n  staging:\n  prod:\n    needs: [stagng]", "fleet.yaml:4: the needs of `prod`: unknown cluster"),
        ("clusters:\n  a:\n    needs: [env=dev]", "fleet.yaml:3: the needs of `a`: unknown label `env=dev`"),
    ] {
        let error = read(text).unwrap_err();
        let said = format!("{error} {}", error.help.as_deref().unwrap_or_default());
        assert!(said.contains(expected), "{text:?} gives {said}");
    }
}

#[test]
fn each_cluster_is_in_one_shard_whether_they_count_from_zero_or_one() {
    let shard = |index: u32| format!("{index}/4").parse::<Shard>().unwrap();
    let names: Vec<_> = (0..200).map(|number| format!("edge-{number}")).collect();
    for indexes in [0..4, 1..5] {
        for name in &names {
            assert_eq!(indexes.clone().filter(|index| shard(*index).holds(name)).count(), 1, "{name}");
        }
    }
    for index in 0..4 {
        assert!((30..70).contains(&names.iter().filter(|name| shard(index).holds(name)).count()));
    }
    for bad in ["5/4", "0/0", "1", "-1/2", "a/b", ""] {
        assert!(bad.parse::<Shard>().is_err(), "{bad}");
    }
}
