//! A diagnosis in each of the views.

use super::*;
use crate::ui::report;

const REASON: &str = "0 of 1 available: pod web-1: container app exited with 3";

fn crash() -> Diagnosis {
    let (object, reason, message) = ("Pod/shop/web-1".into(), "Unhealthy".into(), "Readiness probe failed".into());
    Diagnosis {
        id: "crash".into(),
        cause: Cause::Crash,
        object: "Deployment/shop/web".into(),
        message: "container app exited with 3".into(),
        chain: vec!["Deployment/shop/web".into(), "Pod/shop/web-1".into()],
        pod: Some("web-1".into()),
        container: Some("app".into()),
        exit_code: Some(3),
        restarts: Some(2),
        events: vec![WarningEvent { object, reason, message, count: 4 }],
        log: Some(Log { previous: true, lines: ["one", "two", "three", "<fatal>"].map(String::from).into() }),
        withheld: Vec::new(),
    }
}

impl Play {
    fn wait_in_trouble(&mut self, id: usize, reason: &str, diagnosis: Diagnosis) {
        let (reason, diagnosis) = (reason.to_owned(), Some(Arc::new(diagnosis)));
        self.send(Event::Waiting { step: self.steps[id].clone(), reason, diagnosis });
    }

    fn fail_of(&mut self, id: usize, reason: &str, diagnosis: Diagnosis) {
        self.send(Event::Finished {
            step: self.steps[id].clone(),
            outcome: Outcome::Failed,
            reason: Some(reason.to_owned()),
            help: Some("mend it".into()),
            diagnosis: Some(Arc::new(diagnosis)),
            at_ms: 9000,
        });
    }
}

fn waiting(mut play: Play, objects: &[&str]) -> Play {
    play.plan(objects.iter().map(|name| ("shop", Verb::Wait, format!("Deployment/shop/{name}"))));
    (0..objects.len()).for_each(|id| play.start(id, 0));
    play
}

#[test]
fn the_log_tells_of_causes_and_not_of_phases() {
    let mut play = waiting(Play::default(), &["web", "api", "quick"]);
    for reason in ["its controller has not seen it yet", "0 of 3 available", "1 of 3 available"] {
        (0..3).for_each(|id| play.wait(id, reason));
    }
    play.finish(2, Outcome::Ready, 900);
    play.transcript.tick(2000);
    play.wait(0, "2 of 3 available");
    play.wait_in_trouble(0, REASON, crash());
    play.wait_in_trouble(0, "the same, in its back-off", Diagnosis { restarts: Some(3), ..crash() });
    play.wait_in_trouble(1, "it needs web", crash());
    play.wait_in_trouble(0, "now it is OOMKilled", Diagnosis { cause: Cause::OutOfMemory, ..crash() });
    for now_ms in [3000, 32_000, 33_000, 33_010, 34_000] {
        play.transcript.tick(now_ms);
    }
    assert_text(
        &play.output().1,
        "
shop: waiting for Deployment/shop/web: 1 of 3 available
shop: waiting for Deployment/shop/api: 1 of 3 available
shop: waiting for Deployment/shop/web: 0 of 1 available: pod web-1: container app exited with 3
    event: Pod/shop/web-1: Unhealthy: Readiness probe failed (4 times)
    log: container app, 2 restarts, previous run
      | one
      | two
      | three
      | <fatal>
shop: waiting for Deployment/shop/api: it needs web
shop: waiting for Deployment/shop/web: now it is OOMKilled
still waiting after 33.0s for Deployment/shop/web, Deployment/shop/api",
    );
}

#[test]
fn the_live_view_shows_the_end_of_the_log() {
    let mut play = waiting(Play::live(), &["web", "api"]);
    play.wait_in_trouble(0, REASON, crash());
    play.wait(1, "0 of 1 available");
    assert_text(
        &text(&play.transcript.frame(5000)),
        "
⠹ shop ────────────────────── 0/2   5.0s
  ↳ Deployment/shop/web  5.0s
      0 of 1 available: pod web-1: container app exited with 3
      | two
      | three
      | <fatal>
  ↳ Deployment/shop/api: 0 of 1 available  5.0s
  0 of 2 steps, 2 under way, 5.0s",
    );
}

#[test]
fn one_cause_is_one_finding_and_none_is_cut_off() {
    let names: Vec<_> = (0..70).map(|index| format!("web-{index}")).collect();
    let mut play = waiting(Play::live(), &names.iter().map(String::as_str).collect::<Vec<_>>());
    (0..50).for_each(|id| play.fail_of(id, &format!("pod {id} crashes"), crash()));
    (50..60)
        .for_each(|id| play.fail_of(id, "a cause of its own", Diagnosis { id: id.to_string(), log: None, ..crash() }));
    for id in 60..70 {
        play.explain(id, Outcome::Failed, &format!("deployments \"web-{id}\" is forbidden: no"), Some("obey"), 9000);
    }
    play.send(Event::Summary(Summary { result: Ending::Failed, notes: vec!["a note".into()], ..Summary::default() }));

    let (stdout, _) = play.output();
    assert!(names.iter().all(|name| stdout.contains(&format!("Deployment/shop/{name}\n"))), "{stdout}");
    let counts =
        ["crashes", "| <fatal>", "of its own", "is forbidden", "help: "].map(|text| stdout.matches(text).count());
    assert_eq!(counts, [1, 1, 10, 1, 12], "{stdout}");
    assert!(stdout.find("a note") < stdout.find("Failed:"), "{stdout}");

    let page = report::page(&play.transcript.story);
    assert_eq!((page.matches("class=\"card\"").count(), page.matches("&lt;fatal&gt;").count()), (12, 1), "{page}");
}
