// Uses much of the standard library, so that its object is full of templates, vtables and exception tables.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <unordered_set>
#include <vector>

static thread_local std::string last_word;

std::map<std::string, int> count_words(const std::string &text) {
  static const std::regex word("[a-z]+");
  std::map<std::string, int> counts;
  for (std::sregex_iterator each(text.begin(), text.end(), word), end; each != end; ++each)
    counts[last_word = each->str()]++;
  if (counts.empty())
    throw std::invalid_argument("no words");
  return counts;
}

int main() {
  auto report = std::make_shared<std::ostringstream>();
  std::function<void(std::string)> describe = [report](std::string text) {
    try {
      auto counts = count_words(text);
      std::vector<std::pair<std::string, int>> rows(counts.begin(), counts.end());
      std::stable_sort(rows.begin(), rows.end(), [](auto &a, auto &b) { return a.second > b.second; });
      std::unordered_set<char> letters(text.begin(), text.end());
      *report << rows[0].first << ' ' << 1.5 * letters.size() << '\n';
    } catch (const std::exception &problem) {
      *report << problem.what() << '\n';
    }
  };
  std::thread(describe, "to be or not to see").join();
  describe("42");
  std::cout << report->str();
  return 0;  // the benchmarks rename this function
}
