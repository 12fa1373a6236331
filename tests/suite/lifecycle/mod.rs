mod hook_order;
mod output;
mod repairs;
mod routes;
mod sessions;
mod settings;
mod tools;
