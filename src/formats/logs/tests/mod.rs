mod accounting;
mod durations;
mod gaps;
mod instants;
mod loops;
mod profiles;
mod tools;
