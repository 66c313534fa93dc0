//! The analysis of whole projects, held in memory. One test program, to link once.

mod blind_spots;
mod conditions;
mod conformance;
mod expressions;
mod findings;
mod fleets;
mod generator;
mod modules;
mod project;
mod secrets;
mod sessions;
mod sharing;
mod switches;
mod threads;
mod unknowns;
mod variants;
