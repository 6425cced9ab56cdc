// Waits behind the standard library, whose code is partly inlined and partly in shared libraries.
#include <chrono>
#include <mutex>
#include <thread>

static std::mutex lock;

__attribute__((noinline)) void nap()
{
	std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

__attribute__((noinline)) void contend()
{
	std::lock_guard<std::mutex> guard(lock);
}

int main()
{
	lock.lock();
	std::thread other(contend);

	nap();
	lock.unlock();
	other.join();
}
