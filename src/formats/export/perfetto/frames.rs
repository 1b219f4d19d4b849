//! What the viewer lists for a frame of a watched program.

use crate::model::program::Cycle;

/// Its calls, and the kernels that set it apart from a usual frame.
pub fn details(cycle: &Cycle) -> Vec<(String, String)> {
    let mut details = vec![
        ("launches".to_owned(), cycle.launches.to_string()),
        ("graph launches".to_owned(), cycle.graph_launches.to_string()),
        ("in driver calls".to_owned(), cycle.driver.to_string()),
        ("waiting for the GPU".to_owned(), cycle.waiting.to_string()),
    ];
    if let Some(unusual) = &cycle.unusual {
        details.extend(unusual.grown.iter().map(|kernel| {
            (
                format!("slower: {}", kernel.name),
                format!("{}, usually {}", kernel.took, kernel.usual),
            )
        }));
        details.extend(unusual.more.iter().flat_map(|more| &more.kernels).map(|kernel| {
            let (here, usual) = (kernel.launches.here, kernel.launches.usual);
            (format!("more often: {}", kernel.name), format!("{here} launches, usually {usual}"))
        }));
        let compiled = unusual.compiled.iter().filter_map(|compiled| compiled.kernel.as_ref());
        details.extend(compiled.map(|kernel| ("new or tried out".to_owned(), kernel.to_string())));
    }
    details.extend(cycle.neighbours.iter().map(|neighbour| {
        let (user, overlap) = (&neighbour.user, neighbour.overlap);
        let thread = user.thread.clone().unwrap_or(user.tid.to_string());
        let whose = format!("beside it: thread {thread} of {}", user.process);
        (whose, format!("{}, unfinished for {overlap}", neighbour.kernel))
    }));
    details
}
