//! Which steps to start first, given how the API server works through them.

use std::collections::HashMap;

use crate::kube::readiness::Verdict;
use crate::model::CORE;
use crate::plan::{Action, Await, Plan, Step};
use crate::scheduler::{Scheduler, StepId, numbered};

const COST_OF_WAIT: u64 = 20;

fn writes_crd(step: &Step) -> bool {
    step.writes() && step.subject().is_some_and(|(key, _)| key.is_crd())
}

/// A rough guess at how long a step takes, so that long chains start first.
pub fn cost(step: &Step) -> u64 {
    match &step.action {
        Action::Wait(Await { verdict: None | Some(Verdict::Waiting(_)), .. }) => COST_OF_WAIT,
        Action::Read { is_due: true, .. } | Action::Deferred { .. } => COST_OF_WAIT,
        _ if !step.writes() => 0,
        _ if writes_crd(step) => 10,
        // The server hands out addresses one at a time, so Services must not all be left to the end.
        _ if step.subject().is_some_and(|(key, _)| key.is(CORE, "Service")) => 2,
        _ => 1,
    }
}

/// How much hangs on a CRD.
#[derive(Clone, Copy)]
enum Demand {
    /// No write waits for it.
    None,
    /// The cost of the longest chain that it begins.
    Chain(u64),
}

impl Demand {
    /// Costs are guesses, so a chain counts as shorter only if it is so by a whole wait.
    fn gives_way_to(self, other: Self) -> bool {
        match (self, other) {
            (_, Self::None) => false,
            (Self::None, Self::Chain(_)) => true,
            (Self::Chain(own), Self::Chain(other)) => own + COST_OF_WAIT <= other,
        }
    }
}

/// The server establishes CRDs one at a time as they arrive, and a large one takes it a good part of a
/// second. So a CRD is not sent while one that holds up more is under way.
#[derive(Default)]
pub struct CrdQueue {
    demands: HashMap<StepId, Demand>,
    under_way: Vec<StepId>,
    held: Vec<StepId>,
}

impl CrdQueue {
    pub fn new(plan: &Plan, scheduler: &Scheduler) -> Self {
        let is_awaited = plan.graph.precedes(|step| plan.steps[step].writes());
        let demand = |id| if is_awaited[id] { Demand::Chain(scheduler.urgency(id)) } else { Demand::None };
        let crds = numbered(&plan.steps).filter(|(_, step)| writes_crd(step));
        Self { demands: crds.map(|(id, _)| (id, demand(id))).collect(), ..Self::default() }
    }

    /// Whether the step may start now. If not, [`Self::leave`] returns it later.
    pub fn enter(&mut self, step: StepId) -> bool {
        if !self.demands.contains_key(&step) {
            return true;
        }
        if self.must_wait(step) {
            self.held.push(step);
            return false;
        }
        self.under_way.push(step);
        true
    }

    /// Notes that a step which entered has ended or has to wait. Returns those that may now try again.
    pub fn leave(&mut self, step: StepId) -> Vec<StepId> {
        if !self.demands.contains_key(&step) {
            return Vec::new();
        }
        self.under_way.retain(|other| *other != step);
        let (held, freed) = self.held.iter().partition(|held| self.must_wait(**held));
        self.held = held;
        freed
    }

    fn must_wait(&self, crd: StepId) -> bool {
        self.under_way.iter().any(|other| self.demands[&crd].gives_way_to(self.demands[other]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crd_gives_way_to_one_that_holds_up_more() {
        let ids: Vec<StepId> = numbered([(); 6]).map(|(id, ())| id).collect();
        let [early, long, nearly_as_long, short, unawaited, no_crd] = ids[..] else { unreachable!() };
        let demands = HashMap::from([
            (early, Demand::None),
            (long, Demand::Chain(70)),
            (nearly_as_long, Demand::Chain(55)),
            (short, Demand::Chain(31)),
            (unawaited, Demand::None),
        ]);
        let mut queue = CrdQueue { demands, ..CrdQueue::default() };
        assert_eq!(Vec::from_iter(ids.iter().map(|step| queue.enter(*step))), [true, true, true, false, false, true]);
        assert!([early, no_crd, long].iter().all(|step| queue.leave(*step).is_empty()));
        assert_eq!(queue.leave(nearly_as_long), [short, unawaited]);
        assert_eq!([short, unawaited].map(|step| queue.enter(step)), [true, false]);
        assert_eq!(queue.leave(short), [unawaited]);
    }
}
