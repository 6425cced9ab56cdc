%% Spins in fib/1, and prints its pid.
-module(fib).
-export([main/0]).

fib(N) when N < 2 -> N;
fib(N) -> fib(N - 1) + fib(N - 2).

main() ->
    io:format("~s ~p~n", [os:getpid(), fib(37)]),
    halt().
