mod appending;
mod children;
mod parallel;
mod returning;
