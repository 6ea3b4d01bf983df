//! An inventory that is a folder, with other things lying in it.

use super::{HOSTS, PASSWORD, render};
use crate::support::Project;

#[test]
fn a_stray_file_gets_a_warning_and_a_broken_inventory_an_error() {
    let project = Project::new();
    project.write("site/production", HOSTS);
    let alone = render(&project, "-i site").succeeds();

    let strays = [
        ("README", format!("Production\nThe password is {PASSWORD}.\n\n[OSEv3:vars]\n")),
        ("ca.crt", "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n".to_owned()),
        ("deploy.sh", "#!/bin/sh\nansible-playbook -i . site.yml\n".to_owned()),
        ("site.yml", "- hosts: all\n  vars:\n    a: 1\n".to_owned()),
    ];
    for (name, text) in &strays {
        project.write(&format!("site/{name}"), text);
    }
    project.write_bytes("site/keys.p12", [0x30, 0x82, 0xff, 0xfe]);
    let mut output = render(&project, "-i site").succeeds().never_says(PASSWORD);
    assert_eq!(output.stdout, alone.stdout);
    for name in strays.iter().map(|(name, _)| *name).chain(["keys.p12"]) {
        output = output.says(&format!("site/{name} is passed over"));
    }

    // To go on without it would put defaults in place of its variables.
    for broken in ["[OSEv3:vars]\nno equals sign\n", "OSEv3:\n  vars:\n    a: [\n"] {
        render(project.write("site/more", broken), "-i site").exits(2).says("site/more:");
    }
    render(&project, "-i site/deploy.sh").exits(2).says("runs no script");
}
