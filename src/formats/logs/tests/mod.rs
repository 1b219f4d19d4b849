mod durations;
mod instants;
mod profiles;
