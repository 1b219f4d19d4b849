mod accounting;
mod durations;
mod instants;
mod loops;
mod profiles;
mod tools;
