//! component

mod openshift;
