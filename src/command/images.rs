//! `fitout images`: every container image of the target, one a line.

use super::failure::Failure;
use super::invocation::Invocation;

pub async fn run(invocation: &Invocation) -> Result<String, Failure> {
    let (rendered, _) = invocation.render_to_print().await?;
    let mask = invocation.reporter.mask();
    Ok(rendered.images.iter().map(|image| mask.text(image) + "\n").collect())
}
