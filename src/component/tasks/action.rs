//! What every kind of task must supply.

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::job::{Job, Output};
use crate::model::InputError;
use crate::yaml::Node;

/// A kind of task, such as `apply`.
pub struct Action {
    /// The key of a task that holds its arguments.
    pub key: &'static str,
    /// For editors.
    pub description: &'static str,
    /// The JSON Schema of its arguments: [`schema_of`] the type that reads them.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    /// Turns the arguments into intents. They come as written, since only the action knows which of its templates can
    /// be filled in now.
    pub lower: fn(&Job, &Node) -> Result<Output, InputError>,
}

/// A task has one action among many, so each is optional.
pub fn schema_of<Arguments: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<Option<Arguments>>()
}
