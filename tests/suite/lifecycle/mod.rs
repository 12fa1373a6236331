mod hook_order;
mod output;
mod routes;
mod sessions;
mod settings;
mod tools;
