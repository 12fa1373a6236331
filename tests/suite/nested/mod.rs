mod children;
mod parallel;
mod returning;
