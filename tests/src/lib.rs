//! Flows that the test suite shares with the programs that it starts.
