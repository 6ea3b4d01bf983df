//! The live view and the log.

use super::*;
use crate::ui::live::frame;
use crate::ui::text::{duration, elide, escape};

#[test]
fn the_view_says_what_each_component_waits_for() {
    let mut play = under_way(Play::live());
    assert_text(
        &text(&play.transcript.frame(5000)),
        "
⠹ monitoring  ━━━━━━━━━━────────── 2/4   4.9s  1 created, 1 unchanged
  ↳ Deployment/monitoring/grafana  4.8s
      0 of 1 available: pod grafana-6d4b75cb6d-x2x9k: ImagePullBackOff
  ↳ DaemonSet/monitoring/agent: 2 of 3 available  4.1s
✓ descheduler ━━━━━━━━━━━━━━━━━━━━ 2/2   0.3s  1 updated
⠹ poolboy     ──────────────────── 0/1   4.9s
  ↳ update Deployment/poolboy/poolboy  4.9s
· shop        ──────────────────── 0/2         queued
  4 of 9 steps, 3 under way, 5.0s",
    );
    assert_eq!(play.output(), (String::new(), String::new()));
}

#[test]
fn the_view_shows_failures_while_the_run_goes_on() {
    assert_text(
        &text(&failed(Play::live()).transcript.frame(300_300)),
        "
✗ monitoring  ━━━━━━━━━━━━━━━───── 3/4  5m00s  1 failed, 1 created, 1 unchanged
  ✗ Deployment/monitoring/grafana: not ready after 5m: 0 of 1 available
✓ descheduler ━━━━━━━━━━━━━━━━━━━━ 2/2   0.3s  1 updated
✗ poolboy     ──────────────────── 0/1   6.0s  1 failed
  ✗ update Deployment/poolboy/poolboy
      spec.replicas: must not be negative
! shop        ──────────────────── 0/2         2 blocked
  9 of 9 steps, 0 under way, 5m00s",
    );
}

#[test]
fn a_hundred_components_give_way_to_those_that_need_watching() {
    let mut play = Play::live();
    play.plan((0..1000).map(|id| (format!("tenant-{}", id / 10), Verb::Wait, format!("Deployment/tenant/app-{id}"))));
    (0..400).for_each(|id| play.finish(id, Outcome::Ready, 100));
    for id in (400..900).step_by(5) {
        play.start(id, 100);
        play.wait(id, "0 of 1 available");
    }
    play.explain(999, Outcome::Failed, "it crashes", None, 200);
    assert_text(
        &text(&play.transcript.frame(2000)),
        "
⠴ tenant-40 ────────────────────  0/10   1.9s
  ↳ Deployment/tenant/app-400: 0 of 1 available  1.9s
  ↳ Deployment/tenant/app-405: 0 of 1 available  1.9s
⠴ tenant-41 ────────────────────  0/10   1.9s
  ↳ Deployment/tenant/app-410: 0 of 1 available  1.9s
  ↳ Deployment/tenant/app-415: 0 of 1 available  1.9s
⠴ tenant-42 ────────────────────  0/10   1.9s
  ↳ Deployment/tenant/app-420: 0 of 1 available  1.9s
⠴ tenant-43 ────────────────────  0/10   1.9s
  ↳ Deployment/tenant/app-430: 0 of 1 available  1.9s
⠴ tenant-44 ────────────────────  0/10   1.9s
  ↳ Deployment/tenant/app-440: 0 of 1 available  1.9s
⠴ tenant-45 ────────────────────  0/10   1.9s
  ↳ Deployment/tenant/app-450: 0 of 1 available  1.9s
⠴ tenant-46 ────────────────────  0/10   1.9s
  ↳ Deployment/tenant/app-460: 0 of 1 available  1.9s
✗ tenant-99 ────────────────────  0/10         1 failed
  ✗ Deployment/tenant/app-999: it crashes
… and 92 more: 43 running, 9 queued, 40 done
  401 of 1000 steps, 100 under way, 2.0s",
    );
}

#[test]
fn every_frame_fits_its_terminal() {
    let mut random = fastrand::Rng::with_seed(1);
    let words = ["a", "Deployment/", "監視", "\u{1b}[2J", "\n", "\t", "e\u{301}", " ", "-operator"];
    for _ in 0..150 {
        let phrase = |random: &mut fastrand::Rng| -> String {
            (0..random.usize(0..30)).map(|_| words[random.usize(..words.len())]).collect()
        };
        let names: Vec<_> = (0..random.usize(1..40)).map(|_| phrase(&mut random)).collect();
        let mut play = Play::live();
        play.plan((0..random.usize(0..80)).map(|id| (&names[id % names.len()], Verb::Create, phrase(&mut random))));
        for id in 0..play.steps.len() {
            play.start(id, random.u64(0..3000));
            match random.u8(0..4) {
                0 => play.wait(id, &phrase(&mut random)),
                1 => play.explain(id, Outcome::Failed, &phrase(&mut random), None, 3000),
                2 => play.finish(id, Outcome::Created, 3000),
                _ => {}
            }
        }
        let size = Size { width: random.usize(1..140), height: random.usize(1..50) };
        let lines = frame(play.transcript.story.runs.last(), None, size, 3000);
        assert!(lines.len() <= size.height && lines.iter().all(|line| line.width() <= size.width));
        assert!(size.height < 10 || lines.len() <= size.height - 3, "no room is left for the cluster's name");
        assert!(lines.iter().all(|line| !line.render(false).contains(char::is_control)));
    }
}

#[test]
fn progress_spins_until_the_cluster_is_known() {
    let mut play = Play::live();
    play.send(Event::Progress { message: "Starting the sandbox".into() });
    assert_text(&text(&play.transcript.frame(2500)), "⠙ Starting the sandbox  2.5s");
    play.send(Event::Cluster {
        context: "sandbox".into(),
        server: "https://127.0.0.1:6443".into(),
        platform: Platform::Kubernetes,
        version: "1.34".into(),
        sandbox: true,
        installation: "platform".into(),
    });
    assert!(play.transcript.frame(2600).is_empty());
    assert_text(
        &play.output().1,
        "
Cluster sandbox at https://127.0.0.1:6443
Installation platform, on kubernetes 1.34
No container runs in a sandbox: the API server is real, the nodes are simulated.",
    );
}

#[test]
fn the_log_mentions_only_work_that_keeps_it_silent() {
    let mut play = Play::default();
    let mut at = |now_ms, message: Option<&str>| {
        if let Some(message) = message {
            play.transcript.handle(Event::Progress { message: message.into() }, now_ms);
        }
        play.transcript.tick(now_ms);
        play.output().1
    };
    let script = [(0, Some("Rendering")), (900, Some("Reading")), (1000, None), (5000, None), (5100, Some("Checking"))];
    assert_eq!(script.map(|(now_ms, message)| at(now_ms, message)), ["", "", "Reading\n", "", ""]);
    play.transcript.release(Stream::Results);
    play.transcript.tick(9000);
    assert_eq!(play.output().1, "");
}

#[test]
fn the_log_has_a_line_for_each_piece_of_news() {
    let (stdout, stderr) = failed(Play::default()).output();
    assert_eq!(stdout, "");
    assert_text(
        &stderr,
        "
monitoring: created Deployment/monitoring/grafana
descheduler: adopted CronJob/descheduler/descheduler
descheduler: done after 0.3s (1 updated)
monitoring: waiting for Deployment/monitoring/grafana: 0 of 1 available: pod grafana-6d4b75cb6d-x2x9k: ImagePullBackOff
monitoring: waiting for DaemonSet/monitoring/agent: 2 of 3 available
monitoring: ready DaemonSet/monitoring/agent
poolboy: failed Deployment/poolboy/poolboy: spec.replicas: must not be negative
poolboy: failed after 6.0s (1 failed)
monitoring: failed Deployment/monitoring/grafana: not ready after 5m: 0 of 1 available
monitoring: failed after 5m00s (1 failed, 1 created, 1 unchanged)
shop: blocked (2 blocked)",
    );
}

#[test]
fn control_characters_are_spelled_as_json_spells_them() {
    let raw = "a\u{1b}[31m\r\n\t\0\u{7f}\u{9b}\u{202e}\u{2066}\u{2028}é監";
    let escaped = escape(raw, &[]);
    assert_eq!(escaped, r"a\u001b[31m\r\n\t\u0000\u007f\u009b\u202e\u2066\u2028é監");
    assert_eq!(serde_json::from_str::<String>(&format!("\"{escaped}\"")).unwrap(), raw);
}

#[test]
fn long_text_loses_its_middle() {
    for (text, width, expected) in [("abcdef", 6, "abcdef"), ("abcdefg", 6, "ab…efg"), ("監視監視監視", 6, "監…視")]
    {
        assert_eq!(elide(text, width), expected);
    }
}

#[test]
fn durations_fit_six_columns() {
    for (milliseconds, expected) in [(0, "0.0s"), (59_999, "59.9s"), (60_000, "1m00s"), (3_725_000, "1h02m")] {
        assert_eq!(duration(milliseconds), expected);
    }
}
