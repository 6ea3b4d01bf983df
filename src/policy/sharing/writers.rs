//! Whether a field was set by a person or by a controller.
//!
//! A manager's name is all that there is to go by. Unless a client chooses one, it is the start of its user agent,
//! so a browser is `Mozilla`, and a script is named after its HTTP library.

use crate::kube::managers::Hold;
use crate::policy::adoption;

/// Tools that write only when someone tells them to. All of kubectl's managers begin with its name, as `oc`'s do.
const PEOPLE: &[&str] = &[
    "oc",
    "fitout",
    "k9s",
    "helm",
    "Mozilla",
    "dashboard",
    "headlamp",
    "Lens",
    "node-fetch",
    "GoogleCloudConsole",
    "kubenav",
];

/// Names that a person's script and a controller are equally likely to have.
const ANONYMOUS: &[&str] = &[
    "",
    "unknown",
    "before-first-apply",
    "ancient-changes",
    "Go-http-client",
    "OpenAPI-Generator",
    "Swagger-Codegen",
    "curl",
    "Wget",
    "python-requests",
    "python-httpx",
    "Python-urllib",
    "axios",
    "okhttp",
    "ureq",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Writer {
    Person(String),
    Controller(String),
    /// The server keeps no managers, the field was removed, or the name says nothing.
    Unknown,
}

impl Writer {
    /// Who set a field that has these holds. At adoption, the tool that installed the object stands for a person.
    pub(super) fn of(holds: &[Hold], adopting: bool) -> Self {
        let writers: Vec<Self> = holds.iter().map(|hold| Self::named(hold, adopting)).collect();
        // Where several hold one value, a controller keeps it there whoever else agrees.
        let controller = writers.iter().find(|writer| matches!(writer, Self::Controller(_)));
        let person = writers.iter().find(|writer| writer.is_person());
        controller.or(person).cloned().unwrap_or(Self::Unknown)
    }

    fn named(hold: &Hold, adopting: bool) -> Self {
        let name = hold.manager.as_str();
        if name.starts_with("kubectl") || PEOPLE.contains(&name) || (adopting && adoption::is_installer(hold)) {
            Self::Person(name.into())
        } else if ANONYMOUS.contains(&name) {
            Self::Unknown
        } else {
            Self::Controller(name.into())
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Person(name) | Self::Controller(name) => Some(name),
            Self::Unknown => None,
        }
    }

    pub fn is_person(&self) -> bool {
        matches!(self, Self::Person(_))
    }

    pub fn is_controller(&self) -> bool {
        matches!(self, Self::Controller(_))
    }
}
