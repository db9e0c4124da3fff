fn main() {
    hferry::internal::main()
}
