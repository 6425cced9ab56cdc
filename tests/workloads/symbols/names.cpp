// Namespaces, templates, overloads and lambdas, with the standard library inlined all through.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace shop
{
template <typename T> struct Basket {
	std::vector<T> items;

	__attribute__((noinline)) void order()
	{
		std::sort(items.begin(), items.end(), [](const T &a, const T &b) { return b < a; });
	}
};

namespace
{
inline __attribute__((always_inline)) int scramble(int n)
{
	return n * 7919 % 10007;
}
} // namespace

__attribute__((noinline)) int price(int n)
{
	return scramble(n);
}

__attribute__((noinline)) int price(const std::string &name)
{
	static std::map<std::string, int> prices;

	return ++prices[name];
}
} // namespace shop

int main()
{
	shop::Basket<int> basket;

	for (int i = 0; i < 600000; i++)
		basket.items.push_back(shop::price(i) + shop::price(std::to_string(i % 999)));
	basket.order();
	return basket.items.empty();
}
