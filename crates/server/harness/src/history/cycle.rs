//! Finds a cycle in a graph, in linear time and with no recursion.

/// The nodes of any one cycle, in order. Nodes are numbered from zero.
pub fn find(nodes: usize, edges: &[(usize, usize)]) -> Option<Vec<usize>> {
    let (mut successors, mut entering) = (vec![Vec::new(); nodes], vec![0u32; nodes]);
    for &(from, to) in edges {
        successors[from].push(to);
        entering[to] += 1;
    }
    let mut sources: Vec<_> = (0..nodes).filter(|&node| entering[node] == 0).collect();
    while let Some(source) = sources.pop() {
        for &next in &successors[source] {
            entering[next] -= 1;
            sources.extend((entering[next] == 0).then_some(next));
        }
    }
    // Each node that is left has a predecessor that is left, so a walk backwards must repeat itself.
    let mut predecessor = vec![None; nodes];
    for &(from, to) in edges.iter().filter(|edge| entering[edge.0] > 0) {
        predecessor[to] = Some(from);
    }
    let (mut node, mut walk) = ((0..nodes).find(|&node| entering[node] > 0)?, Vec::new());
    while let Some(before) = predecessor[node].take() {
        walk.push(std::mem::replace(&mut node, before));
    }
    let start = walk.iter().position(|&it| it == node)?;
    Some(walk.drain(start..).rev().collect())
}
