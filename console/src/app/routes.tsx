import type { ComponentType } from "react";
import { createHashRouter } from "react-router";
import { Loading } from "../ui";
import { Crashed, NotFound } from "./Errors";
import { Frame } from "./Frame";
import { SignIn } from "./SignIn";

/** A route whose page, its module's default export, is fetched on the first visit. */
export const page = (path: string, load: () => Promise<{ default: ComponentType }>) => ({
  path,
  lazy: async () => ({ Component: (await load()).default }),
  ErrorBoundary: Crashed,
});

export const router = createHashRouter([
  { path: "/sign-in", Component: SignIn, ErrorBoundary: Crashed },
  {
    Component: Frame,
    HydrateFallback: Loading,
    ErrorBoundary: Crashed,
    children: [
      page("/definitions/:key/edit", () => import("../builder/BuilderPage")),

      page("/", () => import("../overview/OverviewPage")),
      page("/instances", () => import("../instances/ListPage")),
      page("/instances/:id", () => import("../instances/InstancePage")),
      page("/definitions", () => import("../definitions/DefinitionsPage")),
      page("/definitions/:key", () => import("../definitions/DefinitionPage")),
      page("/definitions/:key/shared", () => import("../definitions/SharedPage")),
      { path: "*", Component: NotFound },

      page("/inbox/*", () => import("../inbox/InboxPage")),
    ],
  },
]);
