//! An acyclic graph of numbered steps.

use std::collections::HashSet;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, VisitMap};

use super::id::{Edge, StepId};

#[derive(Debug, Default)]
pub struct Graph(DiGraph<(), ()>);

fn node(step: StepId) -> NodeIndex {
    NodeIndex::new(step.0)
}

fn step(node: NodeIndex) -> StepId {
    StepId(node.index())
}

fn with_edges(size: usize, edges: impl IntoIterator<Item = Edge>) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    graph.extend_with_edges(edges.into_iter().map(|(first, then)| (node(first), node(then))));
    while graph.node_count() < size {
        graph.add_node(());
    }
    graph
}

impl Graph {
    /// `firm` edges must have no cycle; a `soft` one is dropped if it would
    /// close one with those before it.
    pub fn new(size: usize, firm: &[Edge], soft: &[Edge]) -> Self {
        // Only an edge within a strongly connected component can close a cycle, and there rarely is one.
        let mut component_of = vec![0; size];
        for (component, nodes) in kosaraju_scc(&with_edges(size, firm.iter().chain(soft).copied())).iter().enumerate() {
            for node in nodes {
                component_of[node.index()] = component;
            }
        }
        let is_in_cycle = |(first, then): &Edge| component_of[*first] == component_of[*then];
        let mut within_components = with_edges(size, firm.iter().copied().filter(is_in_cycle));
        // What follows the step that the last edge led to. An edge to that step adds nothing to it, so a step's edges
        // share one search.
        let (mut followers, mut searched_from) = (Dfs::empty(&within_components), None);
        let mut edges = firm.to_vec();
        for edge in soft {
            if is_in_cycle(edge) {
                let (first, then) = (node(edge.0), node(edge.1));
                if searched_from.replace(then) != Some(then) {
                    followers.reset(&within_components);
                    followers.move_to(then);
                    while followers.next(&within_components).is_some() {}
                }
                if followers.discovered.is_visited(&first) {
                    continue;
                }
                within_components.add_edge(first, then, ());
            }
            edges.push(*edge);
        }
        let mut seen = HashSet::new();
        edges.retain(|edge| seen.insert(*edge));
        Self(with_edges(size, edges))
    }

    pub fn len(&self) -> usize {
        self.0.node_count()
    }

    pub fn steps(&self) -> impl Iterator<Item = StepId> + use<> {
        (0..self.len()).map(StepId)
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.0.raw_edges().iter().map(|edge| (step(edge.source()), step(edge.target())))
    }

    pub fn before(&self, id: StepId) -> impl Iterator<Item = StepId> {
        self.0.neighbors_directed(node(id), Incoming).map(step)
    }

    pub fn after(&self, id: StepId) -> impl Iterator<Item = StepId> {
        self.0.neighbors_directed(node(id), Outgoing).map(step)
    }

    /// Every step, each after those that it follows.
    pub fn order(&self) -> Vec<StepId> {
        toposort(&self.0, None).unwrap_or_default().into_iter().map(step).collect()
    }

    /// For each step, whether it follows, however remotely, one for which `test` holds.
    pub fn follows(&self, test: impl Fn(StepId) -> bool) -> Vec<bool> {
        let mut found = vec![false; self.len()];
        for step in self.order() {
            found[step] = self.before(step).any(|other| found[other] || test(other));
        }
        found
    }

    /// For each step, whether it precedes, however remotely, one for which `test` holds.
    pub fn precedes(&self, test: impl Fn(StepId) -> bool) -> Vec<bool> {
        let mut found = vec![false; self.len()];
        for step in self.order().into_iter().rev() {
            found[step] = self.after(step).any(|other| found[other] || test(other));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_soft_edge_of_a_cycle_is_dropped() {
        let [a, b, c, d] = [0, 1, 2, 3].map(StepId);
        let graph = Graph::new(4, &[(a, b)], &[(b, c), (c, a), (c, d), (d, d), (a, b)]);
        assert_eq!(graph.edges().collect::<Vec<_>>(), [(a, b), (b, c), (c, d)]);
        assert_eq!(graph.follows(|step| step == b), [false, false, true, true]);
        assert_eq!(graph.precedes(|step| step == b), [true, false, false, false]);
    }

    #[test]
    fn a_soft_edge_stays_unless_the_earlier_ones_lead_back_to_it() {
        const SIZE: usize = 8;
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut soft = Vec::new();
            for _ in 0..10 {
                let then = StepId(random.usize(..SIZE));
                soft.extend((0..random.usize(1..4)).map(|_| (StepId(random.usize(..SIZE)), then)));
            }
            let mut kept: Vec<Edge> = Vec::new();
            for &(first, then) in &soft {
                let so_far = with_edges(SIZE, kept.iter().copied());
                let is_cycle = petgraph::algo::has_path_connecting(&so_far, node(then), node(first), None);
                if !is_cycle && !kept.contains(&(first, then)) {
                    kept.push((first, then));
                }
            }
            assert_eq!(Vec::from_iter(Graph::new(SIZE, &[], &soft).edges()), kept, "seed {seed}");
        }
    }
}
