// A tour of the C++ library: streams, containers, files, regular expressions, exceptions and threads.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <iomanip>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>
#include <variant>

namespace fs = std::filesystem;

struct Noisy {
    std::string name;
    virtual ~Noisy() { std::cout << "~" << name << "\n"; }
};
struct Louder : Noisy {};
thread_local std::string own = "own";

template <class Failure, class Action> void expect(const char *name, Action action) {
    try {
        Noisy guard;
        guard.name = name;
        action();
    } catch (const Failure &) {
        std::cout << "caught " << name << "\n";
    }
}

int main() {
    std::cout << std::setw(8) << std::hex << 255 << std::dec << " " << 1.5L << " " << std::scientific << 0.25
              << std::defaultfloat << " " << std::to_string(2.5L) << " " << std::stold("0.5") << std::endl;

    fs::create_directories("top/inner");
    std::ofstream("top/words") << "the quick 12 brown fox 3.5 the end\n";
    fs::copy_file("top/words", "top/inner/copy");
    std::vector<std::string> paths;
    for (auto &entry : fs::recursive_directory_iterator("top")) paths.push_back(entry.path());
    std::sort(paths.begin(), paths.end());
    for (auto &path : paths) std::cout << path << " " << fs::is_directory(path) << "\n";

    std::map<std::string, int> counts;
    std::ifstream copy("top/inner/copy");
    for (std::string word; copy >> word;) counts[std::regex_replace(word, std::regex("[0-9]"), "#")]++;
    for (auto &[word, count] : counts) std::cout << word << " " << count << "\n";
    std::cout << fs::file_size("top/words") << " ";
    std::cout << fs::remove_all("top") << "\n";

    Noisy plain;
    plain.name = "plain";
    expect<std::out_of_range>("range", [] { (void)std::vector<int>().at(3); });
    expect<std::invalid_argument>("argument", [] { (void)std::stoi("x"); });
    expect<std::bad_cast>("cast", [&] { (void)dynamic_cast<Louder &>(plain); });
    expect<std::bad_variant_access>("variant", [] { (void)std::get<1>(std::variant<int, char>()); });
    expect<fs::filesystem_error>("file", [] { (void)fs::file_size("absent"); });
    expect<std::runtime_error>("future", [] {
#ifdef __x86_64__
        auto policy = std::launch::async;
#else
        auto policy = std::launch::deferred; // The emulator has one thread.
#endif
        std::async(policy, [] { throw std::runtime_error(own); }).get();
    });
    std::atexit([] { std::cout << "done\n"; });
}
