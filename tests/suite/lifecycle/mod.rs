mod hook_order;
mod output;
mod parameters;
mod repairs;
mod routes;
mod sessions;
mod settings;
mod tools;
