/// Spins in a template's instance, on a fiber.
module shop;

import core.stdc.time : CLOCKS_PER_SEC, clock;
import core.thread.fiber : Fiber;

__gshared int sink;

pragma(inline, false) T fold(T)(T value)
{
    foreach (i; 0 .. 1_000_000)
        value = value * 7 + i;
    return value;
}

struct Basket
{
    pragma(inline, false) void total()
    {
        while (clock() < CLOCKS_PER_SEC * 15 / 100)
            sink += fold!int(sink);
    }
}

void main()
{
    Basket basket;
    new Fiber(&basket.total).call();
}
