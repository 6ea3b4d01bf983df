//! Finds where a short secret has landed within a longer word.

use crate::inventory::{Entry, Source};
use crate::model::Component;
use crate::secret::values::words_built_on_secrets;
use crate::source::location::Location;

/// Makes such words secrets of the component. A word that the user or the component's author wrote out is public.
pub fn mark_secret_words(component: &mut Component, entry: &Entry) {
    let words = words_built_on_secrets(component, || {
        let mut texts = source_texts(entry);
        texts.extend([entry.name.clone(), entry.node.to_value().to_string()]);
        texts
    });
    component.secrets.extend(words);
}

/// What cannot be read, such as a chart in a repository, vouches for no word.
fn source_texts(entry: &Entry) -> Vec<String> {
    let location = match &entry.source {
        None => Location::BuiltIn(entry.name.as_str().into()),
        Some(Source::Path(path)) => Location::Disk(path.clone()),
        Some(Source::Chart(chart)) => Location::Disk(chart.folder.join(&chart.chart)),
        Some(Source::Remote(_) | Source::Operator(_)) => return Vec::new(),
    };
    let files = if location.is_folder() { location.files().unwrap_or_default() } else { vec![location] };
    files.iter().filter_map(|file| file.read().ok()).map(String::from).collect()
}
