mod children;
mod parallel;
