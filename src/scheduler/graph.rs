//! An acyclic graph of numbered steps.

use std::collections::HashSet;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{DfsSpace, has_path_connecting, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

#[derive(Debug, Default)]
pub struct Graph(DiGraph<(), ()>);

fn with_edges(size: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    graph.extend_with_edges(edges.into_iter().map(|(first, then)| (NodeIndex::new(first), NodeIndex::new(then))));
    while graph.node_count() < size {
        graph.add_node(());
    }
    graph
}

impl Graph {
    /// An edge is `(first, then)`. `firm` edges must have no cycle; a `soft` one is dropped if it would
    /// close one with those before it.
    pub fn new(size: usize, firm: &[(usize, usize)], soft: &[(usize, usize)]) -> Self {
        // Only an edge within a strongly connected component can close a cycle, and there rarely is one.
        let mut component_of = vec![0; size];
        for (component, nodes) in kosaraju_scc(&with_edges(size, firm.iter().chain(soft).copied())).iter().enumerate() {
            for node in nodes {
                component_of[node.index()] = component;
            }
        }
        let is_in_cycle = |(first, then): &(usize, usize)| component_of[*first] == component_of[*then];
        let mut within_components = with_edges(size, firm.iter().copied().filter(is_in_cycle));
        let mut space = DfsSpace::new(&within_components);
        let mut edges = firm.to_vec();
        for edge in soft {
            if is_in_cycle(edge) {
                let (first, then) = (NodeIndex::new(edge.0), NodeIndex::new(edge.1));
                if has_path_connecting(&within_components, then, first, Some(&mut space)) {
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

    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.raw_edges().iter().map(|edge| (edge.source().index(), edge.target().index()))
    }

    pub fn before(&self, step: usize) -> impl Iterator<Item = usize> {
        self.0.neighbors_directed(NodeIndex::new(step), Incoming).map(NodeIndex::index)
    }

    pub fn after(&self, step: usize) -> impl Iterator<Item = usize> {
        self.0.neighbors_directed(NodeIndex::new(step), Outgoing).map(NodeIndex::index)
    }

    /// Every step, each after those that it follows.
    pub fn order(&self) -> Vec<usize> {
        toposort(&self.0, None).unwrap_or_default().into_iter().map(NodeIndex::index).collect()
    }

    /// For each step, whether it follows, however remotely, one for which `test` holds.
    pub fn follows(&self, test: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut found = vec![false; self.len()];
        for step in self.order() {
            found[step] = self.before(step).any(|other| found[other] || test(other));
        }
        found
    }

    /// For each step, whether it precedes, however remotely, one for which `test` holds.
    pub fn precedes(&self, test: impl Fn(usize) -> bool) -> Vec<bool> {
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
        let graph = Graph::new(4, &[(0, 1)], &[(1, 2), (2, 0), (2, 3), (3, 3), (0, 1)]);
        assert_eq!(graph.edges().collect::<Vec<_>>(), [(0, 1), (1, 2), (2, 3)]);
        assert_eq!(graph.follows(|step| step == 1), [false, false, true, true]);
        assert_eq!(graph.precedes(|step| step == 1), [true, false, false, false]);
    }
}
