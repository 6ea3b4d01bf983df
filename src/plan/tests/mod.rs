mod order;
mod plans;
