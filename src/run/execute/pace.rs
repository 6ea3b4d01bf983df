//! Which steps to start first, given how the API server works through them.

use crate::kube::readiness::Verdict;
use crate::model::CORE;
use crate::plan::{Action, Await, Plan, Step};
use crate::scheduler::StepId;

fn writes_crd(step: &Step) -> bool {
    step.writes() && step.subject().is_some_and(|(key, _)| key.is_crd())
}

/// A rough guess at how long a step takes, so that long chains start first.
pub fn cost(step: &Step) -> u64 {
    match &step.action {
        Action::Wait(Await { verdict: None | Some(Verdict::Waiting(_)), .. }) => 20,
        Action::Read { is_due: true, .. } | Action::Deferred { .. } => 20,
        _ if !step.writes() => 0,
        _ if writes_crd(step) => 10,
        // The server hands out addresses one at a time, so Services must not all be left to the end.
        _ if step.subject().is_some_and(|(key, _)| key.is(CORE, "Service")) => 2,
        _ => 1,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Any,
    First,
    Last,
}

/// The server establishes CRDs one at a time as they arrive, and a large one takes it a good part of a
/// second. So a CRD that no write waits for is not sent while one that some write does wait for is under way.
pub struct CrdQueue {
    turns: Vec<Turn>,
    under_way: usize,
    held: Vec<StepId>,
}

impl CrdQueue {
    pub fn new(plan: &Plan) -> Self {
        let is_awaited = plan.graph.precedes(|step| plan.steps[step].writes());
        let turn = |(step, is_awaited)| match (writes_crd(step), is_awaited) {
            (false, _) => Turn::Any,
            (true, true) => Turn::First,
            (true, false) => Turn::Last,
        };
        Self { turns: plan.steps.iter().zip(is_awaited).map(turn).collect(), under_way: 0, held: Vec::new() }
    }

    /// Whether the step may start now. If not, [`Self::leave`] returns it later.
    pub fn enter(&mut self, step: StepId) -> bool {
        match self.turns[step] {
            Turn::Last if self.under_way > 0 => {
                self.held.push(step);
                return false;
            }
            Turn::First => self.under_way += 1,
            Turn::Any | Turn::Last => {}
        }
        true
    }

    /// Notes that a step which entered has ended or has to wait. Returns those that may now start.
    pub fn leave(&mut self, step: StepId) -> Vec<StepId> {
        self.under_way -= usize::from(self.turns[step] == Turn::First);
        if self.under_way == 0 { std::mem::take(&mut self.held) } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crd_that_nothing_waits_for_gives_way() {
        let turns = vec![Turn::Last, Turn::First, Turn::First, Turn::Last, Turn::Any];
        let ids: Vec<StepId> = crate::scheduler::numbered(&turns).map(|(id, _)| id).collect();
        let mut queue = CrdQueue { turns, under_way: 0, held: Vec::new() };
        assert_eq!([0, 1, 2, 3, 4].map(|step| queue.enter(ids[step])), [true, true, true, false, true]);
        assert_eq!([0, 4, 1, 2].map(|step| queue.leave(ids[step])), [vec![], vec![], vec![], vec![ids[3]]]);
        assert!(queue.enter(ids[3]));
    }
}
