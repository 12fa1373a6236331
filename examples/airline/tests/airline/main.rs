mod commands;
mod files;
mod fixture;
mod flows;
mod live;
mod policy;
mod tools;
