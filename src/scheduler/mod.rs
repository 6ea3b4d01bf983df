//! Decides which step of a graph may start next. It is synchronous and knows nothing of Kubernetes.
//!
//! A step becomes runnable when all that it follows have succeeded, and is handed out once, unless it is offered
//! again. Of the runnable steps, the one that starts the costliest chain goes first. A failure blocks all that
//! follows it, and nothing else.

mod graph;
mod id;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use graph::Graph;
pub use id::{Edge, StepId, numbered};

pub struct Scheduler<'a> {
    graph: &'a Graph,
    /// How many of each step's predecessors have not succeeded yet.
    pending: Vec<usize>,
    blocked: Vec<bool>,
    /// The cost of the longest chain that starts at each step.
    urgency: Vec<u64>,
    runnable: BinaryHeap<(u64, Reverse<StepId>)>,
    /// The predecessor that each step waited for last.
    released_by: Vec<Option<StepId>>,
}

impl<'a> Scheduler<'a> {
    pub fn new(graph: &'a Graph, cost: impl Fn(StepId) -> u64) -> Self {
        let mut urgency = vec![0; graph.len()];
        for step in graph.order().into_iter().rev() {
            urgency[step] = cost(step) + graph.after(step).map(|next| urgency[next]).max().unwrap_or(0);
        }
        let pending: Vec<_> = graph.steps().map(|step| graph.before(step).count()).collect();
        let runnable =
            graph.steps().filter(|step| pending[*step] == 0).map(|step| (urgency[step], Reverse(step))).collect();
        Self {
            graph,
            pending,
            blocked: vec![false; graph.len()],
            urgency,
            runnable,
            released_by: vec![None; graph.len()],
        }
    }

    /// The cost of the longest chain that starts at the step.
    pub fn urgency(&self, step: StepId) -> u64 {
        self.urgency[step]
    }

    /// Takes the runnable step that holds up the most work.
    pub fn start(&mut self) -> Option<StepId> {
        self.runnable.pop().map(|(_, Reverse(step))| step)
    }

    /// Makes a step runnable, as when it was taken and could not be started after all.
    pub fn offer(&mut self, step: StepId) {
        self.runnable.push((self.urgency[step], Reverse(step)));
    }

    pub fn succeed(&mut self, step: StepId) {
        for next in self.graph.after(step) {
            self.pending[next] -= 1;
            if self.pending[next] == 0 {
                self.released_by[next] = Some(step);
                self.offer(next);
            }
        }
    }

    /// Returns the steps that can now never start, less those that an earlier failure blocked.
    pub fn fail(&mut self, step: StepId) -> Vec<StepId> {
        let (mut found, mut frontier) = (Vec::new(), vec![step]);
        while let Some(step) = frontier.pop() {
            for next in self.graph.after(step) {
                if !std::mem::replace(&mut self.blocked[next], true) {
                    found.push(next);
                    frontier.push(next);
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// The chain of steps that `last` really waited for, ending with it.
    pub fn path_to(&self, last: StepId) -> Vec<StepId> {
        let mut path: Vec<_> = std::iter::successors(Some(last), |step| self.released_by[*step]).collect();
        path.reverse();
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_chain_goes_first() {
        let [a, b, c, d] = [0, 1, 2, 3].map(StepId);
        let graph = Graph::new(4, &[(b, c), (c, d)], &[]);
        let mut scheduler = Scheduler::new(&graph, |_| 1);
        assert_eq!([scheduler.start(), scheduler.start(), scheduler.start()], [Some(b), Some(a), None]);
        scheduler.succeed(b);
        assert_eq!(scheduler.start(), Some(c));
        scheduler.succeed(c);
        assert_eq!(scheduler.path_to(d), [b, c, d]);
    }

    #[test]
    fn every_step_runs_after_its_needs_or_is_blocked_by_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let size = rng.usize(1..30);
            let edges: Vec<_> =
                (0..rng.usize(..60)).map(|_| (StepId(rng.usize(..size)), StepId(rng.usize(..size)))).collect();
            let graph = Graph::new(size, &[], &edges);
            let mut scheduler = Scheduler::new(&graph, |step| step.0 as u64);
            let (mut succeeded, mut running) = (vec![None; size], Vec::new());
            loop {
                while let Some(step) = scheduler.start() {
                    assert!(graph.before(step).all(|need| succeeded[need] == Some(true)));
                    running.push(step);
                }
                let Some(at) = rng.choice(0..running.len()) else { break };
                let (step, succeeds) = (running.swap_remove(at), rng.u8(..8) > 0);
                assert_eq!(succeeded[step].replace(succeeds), None);
                if succeeds {
                    scheduler.succeed(step);
                    continue;
                }
                let blocked = scheduler.fail(step);
                for step in &blocked {
                    assert_eq!(succeeded[*step].replace(false), None);
                }
                assert!(blocked.iter().all(|step| graph.before(*step).any(|need| succeeded[need] == Some(false))));
            }
            assert!(succeeded.iter().all(Option::is_some));
        }
    }
}
