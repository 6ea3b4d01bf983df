//! A fleet's events in, text out.

use std::sync::Arc;

use super::View;
use crate::model::*;
use crate::ui::live::Size;
use crate::ui::text::Line;
use crate::ui::transcript::Stream;

struct Play {
    view: View,
    command: Command,
}

impl Play {
    fn new(command: Command, names: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut view = View::new(command, Default::default(), true, None);
        let clusters = names.into_iter().map(|name| name.to_string()).collect();
        view.handle(None, Event::Fleet(FleetEvent::Fleet { clusters, parallel: 10 }), 0);
        Self { view, command }
    }

    fn send(&mut self, name: &str, event: Event) {
        self.view.handle(Some(name), event, 1000);
    }

    /// Has it write one object, and then wait for it.
    fn start(&mut self, name: &str) -> Arc<StepInfo> {
        let step = |id, action| {
            Arc::new(StepInfo {
                id: StepNumber(id),
                component: "shop".into(),
                action,
                object: "Deployment/shop/web".into(),
            })
        };
        let (write, wait) = (step(0, Verb::Create), step(1, Verb::Wait));
        self.view.handle(Some(name), Event::Fleet(FleetEvent::ClusterStarted), 0);
        self.send(name, Event::Plan { steps: vec![write.clone(), wait.clone()] });
        self.send(name, finished(write, Outcome::Created, None));
        self.send(name, Event::Started { step: wait.clone(), at_ms: 10 });
        self.send(name, Event::Waiting { step: wait.clone(), reason: "0 of 1 available".into(), diagnosis: None });
        wait
    }

    fn fail(&mut self, name: &str, reason: &str) {
        let wait = self.start(name);
        self.send(name, finished(wait, Outcome::Failed, Some(reason)));
        self.finish(name, ClusterOutcome::Failed, Counts { created: 1, failed: 1, ..Counts::default() }, &[]);
    }

    fn finish(&mut self, name: &str, outcome: ClusterOutcome, counts: Counts, behind: &[&str]) {
        let summary = Some(Summary { command: self.command, counts, ..Summary::default() });
        let behind = behind.iter().map(|name| name.to_string()).collect();
        self.end(name, ClusterResult { summary, behind, ..ClusterResult::of(outcome) });
    }

    fn end(&mut self, name: &str, result: ClusterResult) {
        self.send(name, Event::Fleet(FleetEvent::ClusterFinished(Box::new(result))));
    }

    /// Stdout and stderr.
    fn conclude(&mut self, result: Ending) -> (String, String) {
        let clusters = Some(Default::default());
        let summary = Summary { command: self.command, result, clusters, elapsed_ms: 1500, ..Summary::default() };
        self.view.handle(None, Event::Summary(summary), 1500);
        let lines = self.view.take();
        let on = |wanted| text(lines.iter().filter(|(stream, _)| *stream == wanted).map(|(_, line)| line));
        (on(Stream::Results), on(Stream::Diagnostics))
    }
}

fn finished(step: Arc<StepInfo>, outcome: Outcome, reason: Option<&str>) -> Event {
    Event::Finished { step, outcome, reason: reason.map(String::from), help: None, diagnosis: None, at_ms: 900 }
}

fn text<'a>(lines: impl IntoIterator<Item = &'a Line>) -> String {
    lines.into_iter().map(|line| format!("{}\n", line.render(false).trim_end())).collect()
}

#[track_caller]
fn assert_text(actual: &str, expected: &str) {
    assert!(actual.trim_matches('\n') == expected.trim_matches('\n'), "the text is:\n{actual}<end>");
}

fn soaking() -> Hold {
    Hold { need: "staging".into(), unmet: Unmet::Soaking { component: "shop".into(), remaining_ms: 600_000 } }
}

#[test]
fn two_hundred_clusters_fit_in_24_rows_and_those_that_matter_are_shown() {
    let name = |number: usize| format!("edge-{number:03}");
    let mut play = Play::new(Command::Install, (0..200).map(name));
    play.view.size = Some(Size { width: 80, height: 24 });
    assert!(text(&play.view.frame(0)).contains("Checking before the first write: 0 of 200 clusters"));
    for number in 0..110 {
        match number {
            42 => play.fail(&name(number), "not ready after 5m: 0 of 1 available"),
            100.. => drop(play.start(&name(number))),
            _ => play.finish(&name(number), ClusterOutcome::Done, Counts::default(), &[]),
        }
    }
    play.send(&name(150), Event::Fleet(FleetEvent::ClusterWaiting { hold: soaking() }));
    assert_text(
        &text(&play.view.frame(61_000)),
        "
✗ edge-042 failed: shop: Deployment/shop/web: not…ady after 5m: 0 of 1 available
⠹ edge-100 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-101 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-102 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-103 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-104 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-105 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-106 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-107 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-108 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
⠹ edge-109 ━━━━━─────  1m01s  Deployment/shop/web: 0 of 1 available
· edge-110 queued
· edge-111 queued
· edge-112 queued
○ edge-150 shop is soaking on staging for another 9m00s
… and 185 more
  ✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✗✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓
  ✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓✓●●●●●●●●●●········································○·
  ················································
  200 clusters: 1 failed, 10 running, 1 waiting, 89 queued, 99 done; 1m01s",
    );

    // However many have failed, the work that goes on stays in sight.
    (0..42).for_each(|number| play.fail(&name(number), "refused"));
    assert!(text(&play.view.frame(61_000)).contains("edge-100 ━"));
    for (width, height) in [(80, 24), (40, 10), (200, 300), (5, 3), (0, 0)] {
        play.view.size = Some(Size { width, height });
        let frame = play.view.frame(61_000);
        assert!(frame.len() <= height && frame.iter().all(|line| line.width() <= width), "{}", text(&frame));
    }
}

#[test]
fn the_log_names_a_cluster_on_each_line_and_the_end_says_a_shared_failure_once() {
    let mut play = Play::new(Command::Install, ["dev", "east", "west", "prod"]);
    let wait = play.start("dev");
    play.send("dev", finished(wait, Outcome::Ready, None));
    play.finish("dev", ClusterOutcome::Done, Counts { created: 1, ..Counts::default() }, &[]);
    play.fail("east", "<b>no</b> such image");
    play.fail("west", "<b>no</b> such image");
    for _ in 0..2 {
        play.send("prod", Event::Fleet(FleetEvent::ClusterWaiting { hold: soaking() }));
    }
    play.view.tick(61_000);
    play.end("prod", ClusterResult { hold: Some(soaking()), ..ClusterResult::of(ClusterOutcome::Blocked) });
    let (results, log) = play.conclude(Ending::Failed);
    assert_text(
        &log,
        "
4 clusters: dev, east, west, prod
[dev] shop: created Deployment/shop/web
[dev] shop: done after 0.8s (1 created)
[dev] done after 1.0s: 1 created
[east] shop: created Deployment/shop/web
[east] shop: failed Deployment/shop/web: <b>no</b> such image
[east] shop: failed after 0.8s (1 failed, 1 created)
[east] failed after 1.0s
[west] shop: created Deployment/shop/web
[west] shop: failed Deployment/shop/web: <b>no</b> such image
[west] shop: failed after 0.8s (1 failed, 1 created)
[west] failed after 1.0s
[prod] waiting: shop is soaking on staging for another 10m00s
[prod] still waiting: shop is soaking on staging for another 9m00s
[prod] blocked: shop is soaking on staging for another 10m00s",
    );
    assert_text(
        &results,
        "
dev   done: 1 created
east  failed: shop: Deployment/shop/web: <b>no</b> such image
west  failed: shop: Deployment/shop/web: <b>no</b> such image
prod  blocked: shop is soaking on staging for another 10m00s

On prod:
Nothing was written: shop is soaking on staging for another 10m00s
help: run it again then, or pass a --timeout that is long enough to wait

On east, west:
Failed:
  shop: Deployment/shop/web
    <b>no</b> such image

4 clusters in 1.5s: 2 failed, 1 blocked, 1 done.
Put the cause right and run the command again: it does only what is left.",
    );

    let page = play.view.report();
    assert_eq!((page.matches("<html").count(), page.matches("<h2>Timeline").count()), (1, 3), "{page}");
    assert!(page.contains("blocked: shop is soaking on staging") && page.contains("&lt;b&gt;no"), "{page}");
    assert!(!page.contains("<b>no"), "{page}");
}

#[test]
fn status_is_clusters_by_components() {
    let mut play = Play::new(Command::Status, ["dev", "staging", "prod", "edge"]);
    for (name, health, drifted, behind) in [
        ("dev", Health::Ready, 0, &[][..]),
        ("staging", Health::NotReady, 0, &[]),
        ("prod", Health::Ready, 2, &["shop", "blog"]),
    ] {
        let status = ComponentStatus {
            component: "shop".into(),
            revision: 1,
            version: None,
            objects: 3,
            health,
            drifted,
            problems: Vec::new(),
        };
        play.send(name, Event::Component(status));
        play.finish(name, ClusterOutcome::Done, Counts::default(), behind);
    }
    play.end("edge", ClusterResult::of(ClusterOutcome::Unreachable));
    assert_text(
        &play.conclude(Ending::Failed).0,
        "
CLUSTER  blog           shop
dev      -              ready
staging  -              not ready
prod     not installed  ready, drifted, behind
edge     unreachable    unreachable

4 clusters: 1 unreachable, 1 unhealthy, 1 drifted, 1 behind.",
    );
}
